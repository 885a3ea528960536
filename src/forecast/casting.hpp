// Turns jobs as engines and traces report them into the scheduler's terms.
#pragma once

#include <span>

#include "forecast/demand_maker.hpp"
#include "forecast/run_times.hpp"
#include "forecast/virtual_run.hpp"
#include "schedule/multifactor.hpp"

namespace hetq {

class Casting {
 public:
  /// Whoever owns a job in one of the lists gets an association, with equal shares where the policy
  /// has none. Where its usage is not known, that comes from the jobs that had run by `now`.
  Casting(const Cluster& cluster, std::initializer_list<std::span<const Job>> lists, Time now);
  Casting(const Casting&) = delete;
  Casting& operator=(const Casting&) = delete;

  /// Without dependencies, and with the priority that the policy's weights give.
  Terms terms_of(const Job& job, JobKey family, std::shared_ptr<const Demand> demand);
  /// All of the priority, as Slurm would show it now.
  [[nodiscard]] double priority_of(const Terms& terms) const;
  std::shared_ptr<const Demand> demand_of(const Job& job) {
    return demands_.demand_of(job.request, job.time_limit);
  }
  [[nodiscard]] JobKind kind_of(const Job& job) const;
  /// The model that a job has or had; null where that cannot be told.
  [[nodiscard]] const GpuModel* model_of(const Job& job) const;
  /// The nodes of a host list that the cluster has.
  [[nodiscard]] std::vector<size_t> nodes_in(const std::string& hosts) const;

  Stage& stage() { return stage_; }
  [[nodiscard]] const Stage& stage() const { return stage_; }

 private:
  [[nodiscard]] Policy with_owners(std::initializer_list<std::span<const Job>> lists, Time now);

  const Cluster& cluster_;
  const std::vector<const Hardware*> classes_;
  std::unordered_map<std::string_view, size_t> node_index_;
  std::map<std::string, std::map<std::string, size_t>> associations_;  ///< By account and user.
  Stage stage_;
  DemandMaker demands_;
  QuotaBook quotas_;
  Multifactor priorities_;
};

}  // namespace hetq
