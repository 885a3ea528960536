// Slurm's multifactor priority, with its fair tree.
#pragma once

#include "schedule/fair_share.hpp"
#include "schedule/terms.hpp"

namespace hetq {

class Multifactor {
 public:
  /// The policy's usage figures are as of `now`.
  Multifactor(const Cluster& cluster, const Policy& policy, Time now);

  /// What a job's size and QOS are worth.
  [[nodiscard]] double fixed_part(const Demand& demand) const;
  /// What its age and its owner's share are worth, as of the last refresh().
  [[nodiscard]] double moving_part(const Terms& terms) const;
  [[nodiscard]] double partition_part(const Partition& partition) const;
  /// Whether time changes the order of jobs.
  [[nodiscard]] bool moves() const { return weights_.age > 0 || weights_.fair_share > 0; }

  void count_cpus(const Terms& terms, int cpus, Time now);
  void refresh(Time now);

 private:
  const Policy& policy_;
  const PriorityWeights& weights_;
  double nodes_ = 1;
  double cpus_ = 1;
  double gpus_ = 1;
  double best_job_factor_ = 1;
  double best_qos_ = 1;
  std::vector<FadingUse> use_;  ///< By association, as is the next.
  std::vector<double> factors_;
  Time refreshed_;
};

}  // namespace hetq
