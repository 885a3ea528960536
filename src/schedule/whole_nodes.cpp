#include "schedule/whole_nodes.hpp"

#include <span>

namespace hetq {
namespace {

/// Of a group's nodes with room, a search looks at so many more than the job needs.
constexpr size_t kSpareCandidates = 32;

bool in_mask(const std::vector<uint64_t>& mask, size_t node) {
  return (mask[node / NodeSet::kBits] >> node % NodeSet::kBits & 1) != 0;
}

Time round_down(Time time, Duration step) { return time - time.time_since_epoch() % step; }

}  // namespace

std::optional<Allocation> NodePicker::room_now(const Ask& ask,
                                               const std::vector<uint64_t>& usable) {
  bool otherwise = ask.booking != nullptr;
  for (const Demand::Option& option : ask.demand.options) {
    if (!ask.offers(option) || ask.booking != nullptr) continue;
    otherwise |= option.otherwise;
    if (!option.evenly) continue;
    if (auto room = even_room(ask, option, usable)) return room;
  }
  if (!otherwise) return std::nullopt;
  auto room = place(ask, timeline_, timeline_.now());
  const auto is_usable = [&](const Share& share) { return in_mask(usable, share.node); };
  if (room && !std::ranges::all_of(room->shares, is_usable)) return std::nullopt;
  return room;
}

std::optional<Allocation> NodePicker::even_room(const Ask& ask, const Demand::Option& option,
                                                const std::vector<uint64_t>& usable) {
  const auto count = static_cast<size_t>(option.fewest_nodes);
  const Time now = timeline_.now();
  candidates_.clear();
  for (const Berth& berth : option.berths) {
    if (candidates_.size() >= count &&
        berth.group->weight > candidates_.back().berth->group->weight)
      break;
    if (!berth.even) continue;
    const size_t most = candidates_.size() + count + kSpareCandidates;
    std::optional<Duration> limit;
    timeline_.spend(1 + berth.group->nodes.size() / NodeSet::kBits / 2);
    berth.group->nodes.for_each(timeline_.open_nodes(berth.even->gpus), [&](size_t node) {
      timeline_.spend(1);
      if (!in_mask(usable, node) || !timeline_.has_free(node, *berth.even, berth.set)) return true;
      if (!limit) limit = ask.limit_on(option, berth);
      if (timeline_.first_gap(node, now, *limit) == now)
        candidates_.push_back({node, &berth, *limit});
      return candidates_.size() < most;
    });
  }
  if (candidates_.size() < count) return std::nullopt;
  // A node with two GPU models may have come up twice.
  std::ranges::sort(candidates_, {}, [](const Candidate& each) {
    return std::tuple(each.berth->group->weight, each.node, each.berth->set);
  });
  candidates_.erase(std::ranges::unique(candidates_, {}, &Candidate::node).begin(),
                    candidates_.end());
  if (candidates_.size() < count) return std::nullopt;
  keep_best_run(count);
  std::ranges::sort(candidates_, {}, &Candidate::node);
  Allocation room{option.partition, Duration(0)};
  for (const Candidate& each : candidates_) {
    const Footprint& even = *each.berth->even;
    room.limit = std::max(room.limit, each.limit);
    room.shares.push_back({each.node, option.tasks_each, even.cpus, even.memory,
                           timeline_.free_gpus(each.node, each.berth->set, even.gpus)});
  }
  return room;
}

void NodePicker::keep_best_run(size_t count) {
  const auto free_cpus = [&](const Candidate& each) { return timeline_.free(each.node).cpus; };
  const int lightest = candidates_.front().berth->group->weight;
  std::span<Candidate> best(candidates_.data(), count);
  int64_t least_cpus = INT64_MAX;
  for (size_t first = 0, end = 0;
       first < candidates_.size() && candidates_[first].berth->group->weight == lightest;
       first = end) {
    int64_t cpus = 0;
    for (; end < candidates_.size() && candidates_[end].berth->group->weight == lightest &&
           candidates_[end].node - candidates_[first].node == end - first;
         ++end) {
      cpus += free_cpus(candidates_[end]);
    }
    if (end - first < count || cpus >= least_cpus) continue;
    least_cpus = cpus;
    best = {&candidates_[first], end - first};
  }
  if (count == 1) best = {std::ranges::min_element(best, {}, free_cpus), 1};
  candidates_.erase(candidates_.begin(), candidates_.begin() + (best.data() - candidates_.data()));
  candidates_.resize(count);
}

std::optional<Time> NodePicker::earliest(const Ask& ask, const Demand::Option& option,
                                         Time before) {
  const auto count = static_cast<size_t>(option.fewest_nodes);
  candidates_.clear();
  for (const Berth& berth : option.berths) {
    if (!berth.even) continue;
    const Duration limit = ask.limit_on(option, berth);
    timeline_.spend(berth.group->nodes.size());
    berth.group->nodes.for_each(timeline_.nodes_in_service(), [&](size_t node) {
      if (timeline_.first_end(node) >= before && !timeline_.has_free(node, *berth.even, -1))
        return true;
      timeline_.spend(4);
      const Time from = timeline_.first_gap(node, timeline_.free_from(node, *berth.even), limit);
      if (from >= before) return true;
      candidates_.push_back({node, &berth, limit, from});
      if (count == 1) before = from;
      return true;
    });
  }
  if (count == 0 || candidates_.size() < count) return std::nullopt;
  // The start is put off until that many nodes have a gap there together.
  for (Time start = timeline_.now();;) {
    const auto last = candidates_.begin() + static_cast<ptrdiff_t>(count) - 1;
    std::ranges::nth_element(candidates_, last, {}, [](const Candidate& each) {
      return std::tuple(each.from, each.berth->group->weight, each.node);
    });
    if (count > 1 && last->from >= before) return std::nullopt;
    if (count == 1 || last->from == start) {
      candidates_.resize(count);
      return candidates_.back().from;
    }
    start = last->from;
    timeline_.spend(4 * candidates_.size());
    for (Candidate& each : candidates_)
      each.from = timeline_.first_gap(each.node, std::max(each.from, start), each.limit);
  }
}

bool NodePicker::plan(const Ask& ask, const Policy& policy) {
  Time start = timeline_.now() + policy.window;
  const Demand::Option* best = nullptr;
  bool found_last = false;
  for (const Demand::Option& option : ask.demand.options) {
    if (!ask.offers(option)) continue;
    const auto from = earliest(ask, option, start);
    found_last = from.has_value();
    if (from) std::tie(start, best) = std::pair(*from, &option);
  }
  if (best == nullptr) return false;
  if (!found_last) earliest(ask, *best, start + Duration(1));
  for (const Candidate& each : candidates_) {
    timeline_.claim(each.node, round_down(start, policy.resolution),
                    round_down(start + each.limit, policy.resolution));
  }
  return true;
}

bool NodePicker::could_claim(const Ask& ask, const Allocation& room, const Policy& policy) const {
  const Time now = timeline_.now();
  for (const Demand::Option& option : ask.demand.options) {
    for (const Berth& berth : option.berths) {
      for (const Share& share : room.shares) {
        timeline_.spend(1);
        if (!berth.even || !berth.group->nodes.has(share.node) || !ask.offers(option)) continue;
        const Time from = timeline_.first_gap(
            share.node, timeline_.free_from(share.node, *berth.even), ask.limit_on(option, berth));
        if (from < now + policy.window && round_down(from, policy.resolution) < now + room.limit)
          return true;
      }
    }
  }
  return false;
}

}  // namespace hetq
