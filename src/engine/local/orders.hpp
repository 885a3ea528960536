// What a keeper is told, by the daemon and by the clients that run a job's steps, and what it
// answers. A keeper outlives an upgrade, so these may only grow at the end.
#pragma once

#include "engine/local/records.hpp"
#include "schedule/steps.hpp"
#include "sys/cgroup.hpp"
#include "sys/process_table.hpp"

namespace hetq {

/// The names that the engine's own processes go by.
inline constexpr const char* kDaemonName = "hetq-daemon";
inline constexpr const char* kKeeperName = "hetq-keeper";

/// A user's own daemon, started again by a command in a job, is not part of that job.
inline bool is_engine_process(const ProcessInfo& process) {
  return process.name == kDaemonName || process.name == kKeeperName;
}

/// What a job needs to know of the machine.
struct Surroundings {
  std::string cluster;
  std::string keeper_folder;
  Duration grace{0};
  bool shared = false;
  bool rehearsal = false;
  Strings real_vendors;  ///< Of the GPUs in this machine.
  Strings stand_in_vendors;
  CgroupRoots cgroups;
  Strings denied_devices;
};

struct Assignment {
  Spec spec;
  JobRecord job;
  Surroundings where;
};

struct Signal {
  enum class Scope { kSteps, kScript, kEverything };
  int number = 0;
  Scope scope = Scope::kEverything;
  std::optional<int> step;  ///< With kSteps, only this one.
};

struct Order {
  enum class Verb {
    kRun,  // From the daemon.
    kEnd,  // Also passed on to clients.
    kSignal,
    kSetLimit,
    kHold,  // From a client: the job is its own, and ends when it leaves.
    kOpenStep,
    kDone,
    kGranted,  // To a client.
    kBusy,
    kRefused,
  };
  Verb verb = Verb::kEnd;
  JobKey job{};
  std::optional<Assignment> assignment;
  std::optional<Launch> launch;  ///< Left out where the keeper's last job had the same spec.
  JobState state = JobState::kCancelled;
  std::string reason;
  Signal signal;
  Duration limit{0};
  Strings flags;  ///< A step's.
  int front = 0;  ///< The client's own process, which is above the one that calls.
  int wait_status = 0;
  std::optional<Step> step;
  std::optional<Error> error;
};

/// What a keeper writes to its record, before it starts a job and after the job has ended. Only
/// the second is also sent to the daemon.
struct Report {
  JobKey job{};
  int restarts = 0;
  Outcome outcome;  ///< kPending if the machine kept it from starting.
};

/// A record file starts out this large, so a disk that fills later cannot lose an outcome.
inline constexpr size_t kRecordBytes = 4096;

inline std::string cgroup_name(const std::string& keeper) { return "hetq-" + keeper; }

}  // namespace hetq
