// Follows the jobs that others depend on. A change costs time only for the jobs that it may free.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "schedule/terms.hpp"

namespace hetq {

enum class Phase { kWaiting, kRunning, kSucceeded, kFailed };

struct Member {
  int task = kNoTask;
  Phase phase = Phase::kWaiting;
  Time since;  ///< When it stopped waiting.
};

/// The present state of a job, or of every task of an array, whether or not it has ended.
using Roster = std::function<std::vector<Member>(JobKey family)>;

class DependencyTracker {
 public:
  struct Verdict {
    Wait wait = Wait::kNone;      ///< kNone, kDependency or kDoomed.
    std::optional<Time> recheck;  ///< When time alone may change it.
  };

  explicit DependencyTracker(Roster roster) : roster_(std::move(roster)) {}

  void watch(JobKey key, const Entry& dependent);
  void unwatch(JobKey key, const Entry& dependent);
  /// Records a job's new phase, and returns the dependents to judge again.
  std::vector<JobKey> note(JobKey family, const Member& member);
  /// For a dependent that is watched.
  [[nodiscard]] Verdict judge(const Entry& dependent, bool singleton_met, Time now) const;

 private:
  /// All that a dependency asks of some jobs.
  struct Tally {
    int waiting = 0;
    int unfinished = 0;
    int failed = 0;
    Time last_start;

    void count(const Member& member, int times);
  };
  struct Family {
    std::map<int, Member> members;
    Tally tally;
  };
  /// A family, one of its tasks or kNoTask for all, and the job that depends on that.
  using Watch = std::tuple<JobKey, int, JobKey>;

  [[nodiscard]] int task_meant(const Dependency& item, const Entry& dependent) const;
  [[nodiscard]] Verdict judge_one(const Dependency& item, const Entry& dependent, Time now) const;

  Roster roster_;
  std::map<JobKey, Family> families_;
  std::set<Watch> watches_;
};

}  // namespace hetq
