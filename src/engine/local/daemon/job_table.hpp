// Every job's record: in the store, but for changes that have not been written yet.
//
// Waiting and ended jobs take no memory here. While the disk is full, changes pile up and are read
// back from the pile, so jobs can still end and be cancelled.
#pragma once

#include "engine/local/daemon/store.hpp"
#include "schedule/dependencies.hpp"

namespace hetq {

class JobTable {
 public:
  explicit JobTable(Store store) : store_(std::move(store)) {}

  Store& store() { return store_; }
  [[nodiscard]] const std::map<JobKey, JobRecord>& running() const { return running_; }

  Result<JobRecord> get(JobKey key);
  void put(JobRecord job);
  /// For a job that the store already shows as running.
  void note_running(const JobRecord& job) { running_[job.key] = job; }
  void keep_earlier_run(JobRecord job) { earlier_runs_.push_back(std::move(job)); }
  /// Writes all changes, or none.
  Status flush();

  Result<std::shared_ptr<const Spec>> spec(SpecId id);
  /// The jobs that an id names, ascending; none if it is unknown.
  Result<std::vector<JobKey>> keys_of(const JobId& id);
  /// A store that fails makes the family look as if it were waiting.
  std::vector<Member> roster(JobKey family);

 private:
  Result<const std::vector<int>*> tasks_of(Family family);

  Store store_;
  std::map<JobKey, JobRecord> changed_;
  std::vector<JobRecord> earlier_runs_;
  std::map<JobKey, JobRecord> running_;
  std::map<SpecId, std::shared_ptr<const Spec>> specs_;  ///< A few that were read lately.
  std::pair<JobKey, std::vector<int>> tasks_;            ///< Those of the last array asked about.
};

}  // namespace hetq
