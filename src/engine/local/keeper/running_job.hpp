// One job in its keeper: its script, its steps, its time limit and its end.
//
// A job's processes are the keeper's descendants, those of the clients that run its steps, and the
// members of its cgroup. It is over only when none is left.
#pragma once

#include <functional>
#include <set>

#include "engine/local/orders.hpp"
#include "sys/loop.hpp"
#include "sys/socket.hpp"
#include "sys/starter.hpp"

namespace hetq {

/// A connection to the keeper.
struct Caller {
  Peer peer;
  std::shared_ptr<Link> link;
  pid_t front = 0;
  bool holder = false;
  std::optional<Order> request;  ///< For a step that has to wait.
  std::optional<StepRecord> step;
  std::optional<std::pair<JobState, int>> result;  ///< With its wait status.
};

/// What the keeper lends to each job.
struct Workshop {
  Loop& loop;
  Starter& starter;
  const JobOptions& options;
  const Launch& launch;
  const std::vector<gid_t>& groups;  ///< The owner's, where that is not the keeper's own user.
  std::function<void(Outcome)> done;
};

class RunningJob {
 public:
  RunningJob(Workshop workshop, Assignment assignment);

  void start();
  /// From the daemon.
  void obey(const Order& order);
  /// From a client. `caller` must stay until caller_left() or the job's end.
  void answer(Caller& caller, const Order& order);
  void caller_left(Caller& caller);
  void reap();
  void end(JobState state, std::string reason);

  [[nodiscard]] uid_t owner() const { return job_.spec.owner.uid; }
  [[nodiscard]] bool over() const { return over_; }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] Program program() const;
  Status start_script();
  void await_holder();
  void arm_limit();
  Status join(Caller& caller, const Order& order);
  Status open_step(Caller& caller);
  void send_signal(const Signal& signal);
  [[nodiscard]] std::vector<pid_t> processes(const Signal& aim) const;
  void write_ending();
  void wind_down();
  void check_empty();
  void finish();

  Workshop workshop_;
  Assignment job_;
  Cgroup cgroup_;
  StepBook steps_;
  std::vector<Caller*> clients_;
  std::unique_ptr<Timer> limit_timer_;
  std::unique_ptr<Timer> timer_;
  const Clock::time_point began_ = Clock::now();
  std::optional<Clock::time_point> winding_since_;
  pid_t script_ = -1;  ///< While it runs.
  bool has_children_ = false;
  bool held_ = false;
  bool warned_ = false;
  bool over_ = false;
  Outcome outcome_{.state = JobState::kRunning};
};

}  // namespace hetq
