#include "forecast/backlog.hpp"

namespace hetq {
namespace {

/// The share of a node that is taken, going by what is scarcest.
double share_of(const Footprint& taken, const Hardware& hardware) {
  const auto part = [](double some, double all) { return all > 0 ? some / all : 0; };
  return std::max({part(taken.cpus, hardware.cpus), part(taken.gpus, hardware.gpu_count()),
                   part(taken.memory.in_gib(), hardware.memory.in_gib())});
}

}  // namespace

Backlog::Backlog(const Cluster& cluster, const Timeline& timeline) : timeline_(timeline) {
  std::map<std::pair<const Hardware*, std::vector<const Partition*>>, size_t> known;
  for (std::vector<const Partition*>& partitions : cluster.partitions_by_node()) {
    const size_t node = pool_of_.size();
    const Hardware& hardware = timeline.hardware(node);
    pool_of_.push_back(
        known.try_emplace({&hardware, std::move(partitions)}, known.size()).first->second);
    pools_.resize(known.size());
    if (timeline.service(node).node_out) continue;
    const Footprint& free = timeline.free(node);
    Pool& pool = pools_[pool_of_.back()];
    ++pool.nodes;
    pool.nodes_used += share_of({hardware.cpus - free.cpus, hardware.gpu_count() - free.gpus,
                                 hardware.memory - free.memory},
                                hardware);
  }
}

std::optional<Backlog::Turn> Backlog::next_turn(const Demand& demand) {
  std::optional<Turn> best;
  for (const Demand::Option& option : demand.options) {
    for (const Berth& berth : option.berths) {
      if (!berth.even || !option.partition->up) continue;
      const auto [entry, is_new] = pools_in_.try_emplace(berth.group.get());
      std::vector<size_t>& pools = entry->second;
      if (is_new) {
        berth.group->nodes.for_each(timeline_.nodes_in_service(), [&](size_t node) {
          add_unique(pools, pool_of_[node]);
          return true;
        });
      }
      for (const size_t pool : pools) {
        if (!best || pools_[pool].seconds_ahead < pools_[best->pool].seconds_ahead)
          best = {{}, &option, &berth, pool};
      }
    }
  }
  if (best) best->start = timeline_.now() + scaled(Duration(1), pools_[best->pool].seconds_ahead);
  return best;
}

void Backlog::take(const Turn& turn, Duration length) {
  // Nodes that are nearly idle now would fill up if jobs waited for them.
  constexpr double kLeastUse = 0.7;
  Pool& pool = pools_[turn.pool];
  const double nodes =
      turn.option->fewest_nodes * share_of(*turn.berth->even, *turn.berth->group->hardware);
  const double capacity = std::max(pool.nodes_used, kLeastUse * pool.nodes);
  if (length < kForever / 2 || nodes >= capacity) {
    pool.seconds_ahead += nodes * seconds_in(length) / capacity;
  } else {  // Nothing tells when it ends, so the others do without its part.
    pool.nodes -= nodes;
    pool.nodes_used -= nodes;
  }
}

}  // namespace hetq
