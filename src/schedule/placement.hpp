// Finds room for one job on the timeline.
#pragma once

#include "match/matcher.hpp"
#include "schedule/timeline.hpp"

namespace hetq {

/// What a job needs, and where the matcher says that it can have it. Like jobs share one.
struct Demand {
  struct Option {
    const Partition* partition = nullptr;
    std::vector<Place> places;
    int most_nodes = 0;
  };

  Request request;
  Constraint constraint;
  Shape shape;
  std::vector<Option> options;  ///< The best first.
  bool must_link = false;       ///< Its GPUs on a node must be joined by NVLink or XGMI.
};

/// Those that --prefer likes come first, then partitions as written, then the smallest GPUs, which
/// leaves the big ones free.
Demand make_demand(const Query& query, std::vector<Route> routes, const Cluster& cluster);

/// The time limit that a job gets in that partition.
Duration limit_in(const Partition& partition, std::optional<Duration> asked);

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
};

/// Room from `from` until the job's limit: on the fewest nodes, and on those that it fills best.
/// With `idle`, as if nothing were held. No CPUs are named yet.
std::optional<Allocation> place(const Ask& ask, const Timeline& timeline, Time from,
                                bool idle = false);

/// The first moment after `now` at which there is room, and that room.
std::optional<std::pair<Time, Allocation>> earliest_place(const Ask& ask, const Timeline& timeline,
                                                          Time now);

}  // namespace hetq
