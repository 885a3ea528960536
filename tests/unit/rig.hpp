// Drives the scheduler on a virtual clock, with jobs written as sbatch flags.
#pragma once

#include "schedule/scheduler.hpp"
#include "support.hpp"

namespace hetq {

struct RigJob {
  Entry entry;
  Duration length{0};
  bool succeeds = true;
  Phase phase = Phase::kWaiting;
  Time submitted;
  std::optional<Time> started;
  Allocation allocation;
};

class Rig {
 public:
  /// `site` is a site file, without its version.
  explicit Rig(const std::string& site, std::vector<NodeLayout> layouts = {});

  /// Returns the job's key, or that of the array's first task. Nothing starts before pass().
  JobKey submit(const std::string& flags, Duration length, const std::string& user = "ada",
                bool succeeds = true);
  void end(JobKey key, bool succeeded);
  /// Returns the jobs that have started.
  std::vector<JobKey> pass();
  /// The next moment at which a job ends or the scheduler wants to pass; nothing if there is none.
  [[nodiscard]] std::optional<Time> next_event() const;
  /// Ends the jobs that are due by then, and returns how many.
  int advance_to(Time moment);
  /// Until nothing more happens, or until that many seconds after the start.
  void run(int until = INT_MAX);

  RigJob& job(JobKey key) { return jobs[static_cast<size_t>(number_of(key) - 1)]; }
  /// In seconds from the start; -1 if it has not started.
  int64_t start_of(JobKey key) {
    return job(key).started ? job(key).started->time_since_epoch().count() : -1;
  }

  Cluster cluster;
  Scheduler scheduler;
  std::vector<RigJob> jobs;
  std::set<JobKey> active;
  Time now;

 private:
  std::map<std::string, std::shared_ptr<const Demand>> demands_;
  std::optional<Time> wake_;
};

}  // namespace hetq
