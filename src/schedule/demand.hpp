// What a job needs of each kind of node, worked out once for all like jobs.
#pragma once

#include "match/matcher.hpp"
#include "schedule/pace.hpp"
#include "schedule/timeline.hpp"

namespace hetq {

/// Nodes that a scheduler need not tell apart.
struct NodeGroup {
  const Hardware* hardware = nullptr;
  int weight = 1;
  NodeSet nodes;
};
using NodeGroups = std::vector<std::shared_ptr<const NodeGroup>>;

/// `nodes` ascend.
NodeGroups group_nodes(const std::vector<size_t>& nodes, const Cluster& cluster);

/// A group of nodes on which a job could run, and with which of their GPUs.
struct Berth {
  std::shared_ptr<const NodeGroup> group;
  int set = Place::kAnySet;
  const GpuModel* model = nullptr;
  Footprint least;                ///< What the job takes of any node that it gets.
  std::optional<Footprint> even;  ///< Its share, where it is spread evenly on the fewest nodes.
};

struct Demand {
  struct Option {
    const Partition* partition = nullptr;
    std::vector<Berth> berths;  ///< The lightest first.
    int most_nodes = 0;
    const GpuModel* model = nullptr;  ///< Null unless all its berths have the same.
    int fewest_nodes = 0;             ///< Zero where its berths cannot hold the job.
    int tasks_each = 0;               ///< On each of those.
    bool evenly = false;              ///< Any so many nodes with room for an even share will do.
    bool otherwise = false;           ///< It can be laid out in other ways.
  };

  Request request;
  Constraint constraint;
  Shape shape;
  std::vector<Option> options;  ///< The best first.
  bool must_link = false;       ///< Its GPUs on a node must be joined by NVLink or XGMI.
};

/// With no options yet.
Demand bare_demand(const Query& query);

/// Of `berths`, only the groups and sets need be given. Those that are too small are dropped.
Demand::Option make_option(const Demand& demand, const Partition& partition,
                           std::vector<Berth> berths);

/// Those that --prefer likes come first, then partitions as written, then the lightest nodes, then
/// the smallest GPUs, which leaves the big ones free.
Demand make_demand(const Query& query, std::vector<Route> routes, const Cluster& cluster);

/// The time limit that a job gets in that partition.
inline Duration limit_in(const Partition& partition, std::optional<Duration> asked) {
  return std::min(partition.max_time, asked.value_or(partition.default_time.value_or(kForever)));
}

bool can_use(const Demand& demand, size_t node);
bool wants_gpus_on(const Demand& demand, const std::vector<size_t>& nodes);

/// Each model that it may get, once.
std::vector<const GpuModel*> models_of(const Demand& demand);

}  // namespace hetq
