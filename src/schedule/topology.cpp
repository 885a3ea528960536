#include "schedule/topology.hpp"

#include <set>
#include <tuple>

namespace hetq {
namespace {

/// Grows a group from one GPU, always by the best next one.
class GpuGroup {
 public:
  /// Links inside, GPUs near the first one's CPUs, and links cut, negated. More is better.
  using Score = std::tuple<int, int, int>;

  GpuGroup(const NodeLayout& layout, const std::vector<int>& free, int first)
      : layout_(layout), free_(free), first_(static_cast<size_t>(first)) {
    for (const int gpu : free) left_.set(static_cast<size_t>(gpu));
    take(first_);
  }

  void grow() {
    std::optional<size_t> best;
    for (const int each : free_) {
      const auto gpu = static_cast<size_t>(each);
      if (left_[gpu] && (!best || gain(gpu) > gain(*best))) best = gpu;
    }
    connected_ &= std::get<0>(gain(*best)) > 0;
    take(*best);
  }

  [[nodiscard]] bool connected() const { return connected_; }
  [[nodiscard]] Score score() const { return score_; }
  [[nodiscard]] std::vector<int> members() const {
    std::vector<int> gpus = free_;
    std::erase_if(gpus, [&](int gpu) { return !taken_[static_cast<size_t>(gpu)]; });
    return gpus;
  }

 private:
  [[nodiscard]] Score gain(size_t gpu) const {
    const auto inside = static_cast<int>((layout_.links[gpu] & taken_).count());
    return {inside, layout_.near_cpus[gpu] == layout_.near_cpus[first_] ? 1 : 0,
            inside - static_cast<int>((layout_.links[gpu] & left_).count())};
  }

  void take(size_t gpu) {
    const auto [inside, near, uncut] = gain(gpu);
    score_ = {std::get<0>(score_) + inside, std::get<1>(score_) + near,
              std::get<2>(score_) + uncut};
    left_.reset(gpu);
    taken_.set(gpu);
  }

  const NodeLayout& layout_;
  const std::vector<int>& free_;
  size_t first_;
  GpuMask left_;
  GpuMask taken_;
  Score score_;
  bool connected_ = true;
};

}  // namespace

std::optional<std::vector<int>> closest_gpus(const NodeLayout& layout, const std::vector<int>& free,
                                             size_t count, bool must_link) {
  if (free.size() < count) return std::nullopt;
  if (layout.links.empty() || count == 0)
    return std::vector<int>(free.begin(), free.begin() + static_cast<ptrdiff_t>(count));
  std::optional<std::vector<int>> best;
  GpuGroup::Score best_score;
  for (const int first : free) {
    GpuGroup group(layout, free, first);
    for (size_t size = 1; size < count; ++size) group.grow();
    if ((must_link && !group.connected()) || (best && group.score() <= best_score)) continue;
    best = group.members();
    best_score = group.score();
  }
  return best;
}

std::vector<int> nearest_cpus(const Timeline& timeline, const Share& share) {
  const NodeLayout& layout = timeline.layout(share.node);
  std::set<int> taken;
  for (const Hold& hold : timeline.holds(share.node))
    taken.insert(hold.share.cpu_ids.begin(), hold.share.cpu_ids.end());
  std::vector<int> chosen;
  const auto take_until = [&](size_t wanted, const auto& suits) {
    for (auto cpu = layout.cpu_ids.begin(); cpu != layout.cpu_ids.end() && chosen.size() < wanted;
         ++cpu) {
      if (suits(*cpu) && taken.insert(*cpu).second) chosen.push_back(*cpu);
    }
  };
  const auto total = static_cast<size_t>(share.cpus);
  for (size_t i = 0; i < share.gpus.size() && !layout.near_cpus.empty(); ++i) {
    const std::vector<int>& near = layout.near_cpus[static_cast<size_t>(share.gpus[i])];
    take_until((total * (i + 1) + share.gpus.size() - 1) / share.gpus.size(),
               [&](int cpu) { return std::ranges::binary_search(near, cpu); });
  }
  take_until(total, [](int) { return true; });
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace hetq
