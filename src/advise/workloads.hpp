// What a workload's profile means for a request, and for its speed on each GPU.
#pragma once

#include "advise/added_need.hpp"
#include "model/cluster.hpp"
#include "model/request.hpp"

namespace hetq {

/// By name or alias, in any letter case.
Result<Workload> find_workload(std::string_view name, const std::vector<Workload>& profiles);

/// Those of `wants` are among them only if a GPU that `request` could have meets them.
AddedNeeds needs_of(const Workload& workload, const Request& request, const Cluster& cluster);

/// From the data sheet, in no unit; nothing where a figure is unknown.
std::optional<double> estimated_speed(const Workload& workload, const GpuModel& model,
                                      int gpus = 1);

/// Run times on the cluster's models with `gpus` of each. The middle model, with `usual_gpus`,
/// has 1.
std::vector<std::pair<const GpuModel*, double>> estimated_slowdowns(const Workload& workload,
                                                                    const Cluster& cluster,
                                                                    int gpus, int usual_gpus);

}  // namespace hetq
