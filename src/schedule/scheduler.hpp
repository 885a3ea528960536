// The one scheduler: events and time in, decisions out. It runs the local engine's jobs, and on a
// virtual clock it makes forecasts and replays traces. A policy says in which order it serves.
#pragma once

#include "schedule/recomposer.hpp"

namespace hetq {

class Scheduler {
 public:
  /// `cluster` and `policy` must outlive it. The policy's usage figures are as of `now`.
  Scheduler(const Cluster& cluster, const Policy& policy, std::vector<NodeLayout> layouts,
            Roster roster, Time now = {});
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// Adds a waiting job, or replaces one. A running job goes back to waiting.
  void enqueue(JobKey key, const Entry& entry, Time now);
  /// Adds a job that is running already, or replaces one.
  void adopt(JobKey key, const Entry& entry, Allocation allocation, Time started, Time now);
  void end(JobKey key, bool succeeded, Time now);
  void set_service(size_t node, Service service);
  void set_bookings(std::vector<Booking> bookings);
  /// Counts use from before this scheduler's time, in GPU seconds, towards the user's turns.
  void charge(const std::string& user, double amount, Time when, Time now);

  /// By turns, it starts at most that many jobs.
  Decisions pass(Time now, size_t most_starts);

  /// For a waiting job, as of the last pass. The priority is zero while its gate is shut, and by
  /// turns it is in seconds.
  [[nodiscard]] Standing standing(JobKey key, Time now) const;
  [[nodiscard]] Wait why(JobKey key) const { return standing(key, board_.now).wait; }
  [[nodiscard]] const Board& board() const { return board_; }
  [[nodiscard]] const Gates& gates() const { return board_.gates; }
  [[nodiscard]] const Timeline& timeline() const { return board_.timeline; }
  /// Those that wait or run. They are counted only by turns.
  [[nodiscard]] size_t jobs_of(const std::string& user) const;
  /// The nodes on which the first job that waits for resources could run.
  [[nodiscard]] std::set<size_t> contended_nodes() const { return discipline_->contended_nodes(); }

 private:
  void admit(JobKey key, const Entry& entry, Time now);

  Board board_;
  std::unique_ptr<Discipline> discipline_;
  Recomposer recomposer_{board_};
  std::map<std::string, size_t> job_counts_;
  bool gate_opened_ = false;
};

}  // namespace hetq
