// Finds room for one job on the timeline.
#pragma once

#include "schedule/demand.hpp"

namespace hetq {

struct Allocation {
  const Partition* partition = nullptr;
  Duration limit = kForever;
  std::vector<Share> shares;  ///< By ascending node.

  [[nodiscard]] int cpus() const;
  [[nodiscard]] int gpus() const;
};

struct Ask {
  const Demand& demand;
  std::optional<Duration> time_limit;
  const Booking* booking = nullptr;
  const Pace* limit_pace = nullptr;  ///< If set, the limit grows and shrinks with the GPU's speed.
  const GpuModel* only_model = nullptr;
  const Partition* only_partition = nullptr;

  [[nodiscard]] bool offers(const Demand::Option& option) const {
    return option.partition->up && (only_model == nullptr || option.model == only_model) &&
           (only_partition == nullptr || option.partition == only_partition);
  }
  /// The time limit that the job gets there.
  [[nodiscard]] Duration limit_on(const Demand::Option& option, const Berth& berth) const;
};

/// The slowest of the allocation's GPUs sets the pace. One of unknown speed counts as 1.
double slowdown_of(const Allocation& allocation, const Pace* pace, const Cluster& cluster);

/// Room from `from` until the job's limit: on the fewest nodes, and on those that it fills best.
/// With `idle`, as if nothing were held. No CPUs are named yet.
std::optional<Allocation> place(const Ask& ask, const Timeline& timeline, Time from,
                                bool idle = false);

/// The first moment after `now` at which there is room, and that room.
std::optional<std::pair<Time, Allocation>> earliest_place(const Ask& ask, const Timeline& timeline,
                                                          Time now);

}  // namespace hetq
