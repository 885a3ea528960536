// Demands for a whole queue's requests, at a cost that grows with kinds of node, not with nodes.
//
// The jobs were accepted by the engine, so only hardware and time limits are checked, not access.
#pragma once

#include <unordered_map>

#include "schedule/demand.hpp"

namespace hetq {

class DemandMaker {
 public:
  /// Nodes that are out of service are offered to no job.
  explicit DemandMaker(const Cluster& cluster);

  /// Null if nothing can run it. A request that names no known partition gets the default one.
  std::shared_ptr<const Demand> demand_of(const std::shared_ptr<const Request>& request,
                                          std::optional<Duration> time_limit);

  [[nodiscard]] std::vector<const Partition*> partitions_of(const Request& request) const;

 private:
  std::shared_ptr<const Demand> make(Request request, std::optional<Duration> time_limit);
  const NodeGroups& groups_for(const Partition& partition, const Request& request);
  void add_options(Demand& demand, const Partition& partition);

  const Cluster& cluster_;
  std::vector<Duration> max_times_;  ///< Ascending. Limits between two of them are all alike.
  std::map<std::pair<std::shared_ptr<const Request>, ptrdiff_t>, std::shared_ptr<const Demand>>
      seen_;
  std::unordered_map<std::string, std::shared_ptr<const Demand>> by_flags_;
  std::unordered_map<std::string, Result<Constraint>> constraints_;
  std::unordered_map<std::string, NodeGroups> groups_;
};

/// The demand with only the berths that have one of those models.
Demand narrowed(const Demand& demand, const std::vector<const GpuModel*>& models);

}  // namespace hetq
