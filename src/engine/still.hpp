// What an engine answered at one moment, kept so that many questions cost it nothing more.
#pragma once

#include "engine/engine.hpp"

namespace hetq {

/// It answers for a visitor, who has no account, groups or earlier runs. It never changes, so
/// threads may share it.
class Still final : public Engine {
 public:
  static Result<std::shared_ptr<Still>> of(Engine& engine);

  [[nodiscard]] bool speaks_slurm() const override { return speaks_slurm_; }
  [[nodiscard]] bool runs_jobs() const override { return false; }
  [[nodiscard]] std::string user() const override { return "(visitor)"; }
  [[nodiscard]] Time now() const override { return now_; }
  [[nodiscard]] std::string speeds_path() const override { return speeds_path_; }
  Result<Cluster> cluster(Detail /*detail*/) override { return cluster_; }
  /// The live ones, whatever the filter.
  Result<std::vector<Job>> jobs(const JobFilter& /*filter*/) override { return queue_; }
  std::vector<Job> history(Cluster& cluster, bool only_own) override;

  [[nodiscard]] const std::vector<Job>& queue() const { return queue_; }
  /// They may name files and users, so no answer has them.
  [[nodiscard]] const Strings& warnings() const { return warnings_; }
  /// Drops the free text in which operators and Slurm name people. Call it before it is shared.
  void drop_reasons();

 private:
  bool speaks_slurm_ = true;
  Time now_;
  std::string speeds_path_;
  Cluster cluster_;
  std::vector<Job> queue_;
  std::vector<Job> history_;
  Strings warnings_;
};

}  // namespace hetq
