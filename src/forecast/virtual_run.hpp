// The scheduler on a virtual clock.
#pragma once

#include <queue>

#include "schedule/scheduler.hpp"

namespace hetq {

/// What stays the same however the jobs turn out.
struct Stage {
  const Cluster& cluster;
  Policy policy;
  std::vector<Booking> bookings;
  std::vector<std::pair<size_t, Service>> outages;
  std::map<std::string, double> gpu_seconds;  ///< Each user's faded use, for a policy by turns.
};

class VirtualRun {
 public:
  /// Says how long a job that has just started will run. The scheduler is never told.
  using Starter = std::function<Duration(JobKey, const Allocation&)>;
  using Ender = std::function<void(JobKey)>;

  /// The last backfill pass was `phase` ago.
  VirtualRun(const Stage& stage, Time now, Roster roster, Starter starter, Ender ender = {},
             Duration phase = {});

  /// `queued` is now, or earlier for a job that was already waiting when the run began.
  void submit(JobKey key, const Entry& entry, Time queued);
  void adopt(JobKey key, const Entry& entry, Allocation held, Time started, Duration length);
  /// Plays the next moment at which anything happens, unless there is none before `limit`.
  bool step(Time limit = Time::max());

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] const Scheduler& scheduler() const { return scheduler_; }
  /// The work done so far, in units of about two nanoseconds.
  [[nodiscard]] int64_t effort() const { return effort_ + scheduler_.timeline().effort(); }

 private:
  void plan_end(JobKey key, Time started, Duration length);

  Scheduler scheduler_;
  const Starter starter_;
  const Ender ender_;
  using Ending = std::pair<Time, JobKey>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings_;
  Time now_;
  Time wake_;
  int64_t effort_ = 0;
};

}  // namespace hetq
