#include "forecast/fixed_layouts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "model/pools.hpp"
#include "schedule/pool_plan.hpp"

namespace hetq {
namespace {

using Split = std::vector<int>;
constexpr size_t kMostSplits = 64;

/// Each way to share `gpus` among so many hosts, the largest share first; the even ones where that
/// would be too many.
std::vector<Split> splits_of(int gpus, int hosts, int most) {
  std::vector<Split> all;
  for (std::vector<Split> open = {{}}; !open.empty() && all.size() <= kMostSplits;) {
    Split split = std::move(open.back());
    open.pop_back();
    int left = gpus;
    for (const int share : split) left -= share;
    if (left == 0) all.push_back(split);
    const int hosts_left = hosts - static_cast<int>(split.size());
    for (int share = std::min(left, split.empty() ? most : split.back());
         share > 0 && share * hosts_left >= left; --share) {
      open.push_back(split);
      open.back().push_back(share);
    }
  }
  if (all.size() <= kMostSplits) return all;
  all.clear();
  for (int used = (gpus + most - 1) / most;
       used <= std::min(hosts, gpus) && all.size() < kMostSplits; ++used) {
    all.emplace_back(static_cast<size_t>(used), gpus / used);
    for (int host = 0; host < gpus % used; ++host) ++all.back()[static_cast<size_t>(host)];
  }
  return all;
}

std::vector<Split> layouts_of(const PoolState& state) {
  int gpus = state.loose;
  int most = 1;
  std::vector<size_t> usable;
  Split empty;
  for (const PoolHost& host : state.hosts) {
    if (host.usable) usable.push_back(empty.size());
    if (host.usable) most = std::max(most, host.most);
    if (!host.frozen) gpus += host.attached;
    empty.push_back(host.frozen ? host.attached : 0);
  }
  const auto hosts = static_cast<int>(usable.size());
  std::vector<Split> layouts;
  for (const Split& split : splits_of(std::min(gpus, hosts * most), hosts, most)) {
    layouts.push_back(empty);
    for (size_t i = 0; i < split.size(); ++i) layouts.back()[usable[i]] = split[i];
  }
  return layouts;
}

}  // namespace

std::optional<FixedLayout> best_fixed_layout(std::span<const Job> trace, const Cluster& cluster,
                                             const SpeedTable& speeds, Strategy strategy,
                                             const Replay& pooled) {
  Cluster settled = cluster;
  std::optional<FixedLayout> all;
  for (size_t pool = 0; pool < cluster.pools.size(); ++pool) {
    const std::vector<size_t> hosts = hosts_of(cluster, pool);
    const auto used_it = [&](const ModelUse& use) {
      return use.jobs > 0 && use.gpu == cluster.nodes[hosts[0]].hardware->gpus[0].model->name;
    };
    if (hosts.empty() || std::ranges::none_of(pooled.models, used_it)) continue;
    std::optional<std::pair<Split, Replay>> best;
    const auto cost = [](const Replay& each) {
      return std::pair(each.never_run.size(), each.mean_wait);
    };
    for (const Split& layout : layouts_of(pool_state(cluster, pool, {}))) {
      Cluster trial = settled;
      fix_layout(trial, pool, layout);
      Replay outcome = replay(trace, trial, speeds, strategy);
      if (!best || cost(outcome) < cost(best->second)) best = {layout, std::move(outcome)};
    }
    if (!best) continue;
    fix_layout(settled, pool, best->first);
    std::erase(best->first, 0);
    all = {fmt::format("{}{} as {}", all ? all->words + ", " : "", cluster.pools[pool].name,
                       fmt::join(best->first, "+")),
           std::move(best->second)};
  }
  return all;
}

}  // namespace hetq
