// A job's life on the local engine: taken, started, ended, requeued, and found again after a crash.
//
// A start is in the store before a keeper hears of it, and a keeper writes its record before it
// runs anything. So after a crash, a job that its keeper's record does not name has not run, and
// any other is never started again. A keeper gets its next job only once the last one's end is
// stored.
#pragma once

#include "engine/local/daemon/admission.hpp"
#include "engine/local/daemon/keepers.hpp"
#include "engine/local/protocol.hpp"
#include "schedule/scheduler.hpp"

namespace hetq {

class Queue {
 public:
  /// `where` is every job's, but for what is particular to each. `wake` asks for advance().
  Queue(Loop& loop, const LocalPaths& paths, Store store, Inventory& inventory, Surroundings where,
        std::function<void()> wake);

  /// Takes up what an earlier daemon has left.
  Status recover();
  Result<Reply> submit(const Principal& caller, NewJob job);
  /// Starts what can start, if `may_start`, and stores all changes. Returns when to call it again.
  Result<std::optional<Time>> advance(bool may_start);

  /// Ends a job that waits or runs.
  void stop(JobRecord job, JobState state, std::string reason);
  /// Queues a job again, after ending it if it runs.
  Status requeue(JobRecord job);
  /// Stores a job that has not ended, and has the scheduler and its keeper follow the change.
  Status refresh(JobRecord job);
  void send_signal(const JobRecord& job, const Signal& signal);

  JobTable& table() { return table_; }
  Scheduler& scheduler() { return scheduler_; }
  Admission& admission() { return admission_; }
  /// The families in which a job has started or ended since this was last called.
  std::set<JobKey> take_touched() { return std::exchange(touched_, {}); }

 private:
  Status recover_job(JobKey key);
  Status charge_history();
  Result<Entry> entry_of(const JobRecord& job);
  [[nodiscard]] Allocation allocation_of(const Run& run) const;
  [[nodiscard]] Run run_of(const Allocation& allocation, Time now) const;
  /// When and where the job would run if no other waited; nowhere if its nodes are out of service.
  [[nodiscard]] Run first_room(const Terms& terms) const;
  Status start(const std::vector<Start>& starts, Time now);
  Result<Order> run_order(const JobRecord& job);
  Status keeper_done(JobKey key, std::optional<Report> report, bool seen_live);
  Status put_back(JobRecord job);
  void finish(JobRecord job, Outcome outcome);
  [[nodiscard]] bool may_requeue(const JobRecord& job);

  const LocalPaths paths_;
  const Inventory& inventory_;
  const Surroundings where_;
  const std::string boot_;
  const std::map<std::string_view, size_t> node_index_;
  const std::function<void()> wake_;
  JobTable table_;
  Admission admission_;
  Scheduler scheduler_;
  Keepers keepers_;
  std::map<JobKey, std::optional<Report>> reports_;  ///< Not yet acted on.
  std::vector<Vacated> vacated_;
  std::set<JobKey> touched_;
  std::optional<Error> setback_;  ///< Why a keeper could not start its job.
};

}  // namespace hetq
