// The job database. A change outlasts the daemon once its call returns, and the machine once
// sync() has, so one sync can serve many changes.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "engine/local/records.hpp"

namespace hetq {

/// A job, or all the tasks of an array.
struct Family {
  JobKey first{};
  int size = 1;
};

class Store {
 public:
  using Visitor = std::function<void(JobRecord)>;

  /// Creates the database if need be. One that is not `durable` is never synced.
  static Result<Store> open(const std::string& path, bool durable);
  Store(Store&& other) noexcept;
  ~Store();

  [[nodiscard]] JobKey next_key() const;
  /// Adds a job for each task, from next_key() on, and gives the spec its id.
  Status add(Spec& spec, const std::string& token, Launch launch, const std::vector<int>& tasks,
             HeldBy held);
  /// Stores a changed spec under a new id, with the launch of the old one.
  Status revise(Spec& spec);
  /// `earlier_runs` are of jobs that have been requeued.
  Status save(const std::map<JobKey, JobRecord>& jobs, const std::vector<JobRecord>& earlier_runs);
  Status save(const Ledger& ledger);
  Status sync();

  Result<JobRecord> job(JobKey key);
  Result<Spec> spec(SpecId id);
  Result<Launch> launch(SpecId id);
  Result<Ledger> ledger();
  Result<std::optional<SpecId>> find_token(const std::string& token);
  Result<std::optional<Family>> family_of(JobKey key);
  /// Those that have not ended, or have since then, ascending.
  Result<std::vector<JobKey>> keys_since(std::optional<Time> since, bool whole_arrays);
  /// The earliest first.
  Result<std::vector<JobKey>> last_ended(int count);
  /// Its task indices, in the order of their keys.
  Result<std::vector<int>> tasks_of(Family family);
  /// The task that has failed worst, or any if none has.
  Result<JobRecord> worst_of(Family family);
  Status visit(Family family, const Visitor& visitor);
  Status visit_earlier_runs(JobKey key, const Visitor& visitor);

 private:
  class Database;
  explicit Store(std::unique_ptr<Database> database);

  std::unique_ptr<Database> database_;
};

}  // namespace hetq
