// The daemon's work, in turns: calls are served, then jobs are started. A reply that promises a
// change is sent only once that is stored and synced, and one sync serves all of a turn's.
#pragma once

#include "engine/local/daemon/gpu_watch.hpp"
#include "engine/local/daemon/reception.hpp"

namespace hetq {

/// A line in the daemon's log, which is its standard error.
void log_line(std::string_view text);

class Server {
 public:
  Server(Loop& loop, const LocalPaths& paths, Setup setup, Inventory inventory, Store store,
         const Surroundings& where);

  Status recover();
  /// With `exit_when_idle`, it stops the loop after some minutes with no jobs and no calls.
  void open(Fd listener, bool exit_when_idle);

  /// Syncs what has been stored.
  void sync();

 private:
  using Guest = std::shared_ptr<Visit>;

  struct Waiter {
    Guest visit;
    Operation operation = Operation::kAwaitEnd;
    Reply reply;           ///< So far.
    bool at_once = false;  ///< It is answered after the next pass, whatever that decides.
  };

  void wake();
  void turn();
  void serve(const Guest& visit, const std::string& bytes);
  Result<std::optional<Reply>> dispatch(const Guest& visit, Call call);
  Result<std::optional<Reply>> submit(const Guest& visit, NewJob job);
  Status await(const Guest& visit, const Call& call);
  void settle_waiters(JobKey family);
  Result<bool> try_answer(JobKey family, Waiter& waiter);
  void send_replies(const Status& stored);
  void arm(const Result<std::optional<Time>>& next);
  [[nodiscard]] Reply description(const Principal& caller) const;

  Loop& loop_;
  const Setup setup_;
  const bool shared_;
  Inventory inventory_;
  Queue queue_;
  Upkeep upkeep_;
  GpuWatch gpu_watch_;
  std::optional<Reception> reception_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Timer> sync_timer_;
  /// Replies that promise a change, and for each whether it needs this turn's changes stored.
  std::vector<std::tuple<Guest, Reply, bool>> promises_;
  std::multimap<JobKey, Waiter> waiters_;
  std::set<JobKey> newly_awaited_;
  std::vector<Guest> describing_;
  std::optional<Error> trouble_;  ///< What keeps jobs from starting.
  std::chrono::steady_clock::time_point retry_at_;
  bool woken_ = false;
  bool sync_planned_ = false;
  bool exit_when_idle_ = false;
};

}  // namespace hetq
