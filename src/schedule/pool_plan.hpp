// Plans the moves of one composable pool's GPUs. State and time in, a layout out.
//
// A host's GPUs change only while no job runs on it, since it must register with Slurm again.
#pragma once

#include "schedule/demand.hpp"

namespace hetq {

struct PoolHost {
  struct Run {
    Time until;
    int gpus = 0;
    int cpus = 0;
  };

  int attached = 0;
  int home = 0;
  int most = 0;
  int cpus = 0;
  bool queued = true;
  bool usable = true;   ///< Whether jobs can start on it.
  bool frozen = false;  ///< Its GPUs must stay as they are.
  std::vector<Run> runs{};
};

struct PoolState {
  Time now;
  Duration move_time{0};  ///< For each GPU.
  int loose = 0;          ///< GPUs that no host holds.
  std::vector<PoolHost> hosts;
};

/// The hosts have no runs yet, and none is frozen but those out of service.
PoolState pool_state(const Cluster& cluster, size_t pool, Time now);

/// What a waiting job would take of the pool.
struct PoolWant {
  std::vector<bool> hosts;  ///< Those that it may use.
  int gpus = 0;
  int least_gpus = 0;  ///< On each host.
  int least_hosts = 1;
  int most_hosts = 1;
  int cpus = 1;  ///< On each.
  Duration length = kForever;
};

/// Nothing if the job takes no GPU, or can use none of those nodes.
std::optional<PoolWant> want_of(const Demand& demand, std::optional<Duration> time_limit,
                                const std::vector<size_t>& hosts);

/// A pool whose GPUs must move before the job can run anywhere; else null.
const Pool* pool_to_recompose(const Demand& demand, const Cluster& cluster);

/// How many waiting jobs a plan looks at.
inline constexpr size_t kMostPoolWants = 32;

struct PoolPlan {
  std::vector<int> layout;     ///< For each host.
  std::vector<size_t> served;  ///< The wants for which GPUs move.
  int moves = 0;               ///< GPUs that a host gains.

  [[nodiscard]] bool changes(const PoolState& state, size_t host) const {
    return layout[host] != state.hosts[host].attached;
  }
};

/// Serves the wants in order, each as soon as can be, and then with the fewest moves. None is made
/// for a job that would start as soon by waiting. The hosts that it changes may have to drain
/// first.
PoolPlan plan_for_jobs(const PoolState& state, const std::vector<PoolWant>& wants);

/// As far towards `home` as idle hosts allow.
PoolPlan plan_return(const PoolState& state);

/// Gives hosts the counts that are set. Fails, with the reason, where the others cannot make it up.
Result<PoolPlan> plan_layout(const PoolState& state, const std::vector<std::optional<int>>& counts);

}  // namespace hetq
