// The order in which a scheduler serves its queue, and the state on which that works.
#pragma once

#include <unordered_map>

#include "schedule/gates.hpp"

namespace hetq {

struct Start {
  JobKey job{};
  Allocation allocation;
};

struct Decisions {
  std::vector<Start> starts;   ///< They count as running from now on.
  std::vector<JobKey> doomed;  ///< For the caller to end.
  std::optional<Time> wake;    ///< When to pass again, if nothing else happens.

  void wake_by(Time time) { wake = std::min(wake.value_or(time), time); }
};

struct Running {
  std::shared_ptr<const Terms> terms;
  Allocation allocation;
  Time started;
};

/// Why a job whose gate is open waits.
struct Standing {
  Wait wait = Wait::kPriority;
  double priority = 0;
  const Quota* quota = nullptr;  ///< For kQuota.
};

struct Board {
  const Cluster& cluster;
  const Policy& policy;
  Timeline timeline;
  Gates gates;
  std::vector<Booking> bookings;
  std::unordered_map<JobKey, Running> running;
  int epoch = 0;  ///< Counts changes to what is in service or booked.
  Time now;

  [[nodiscard]] const Booking* find_booking(std::string_view name) const;
  [[nodiscard]] Ask ask_of(const Terms& terms) const;
  /// Whether the job wants a reservation that is not open now.
  [[nodiscard]] bool awaits_booking(const Ask& ask) const;
};

class Discipline {
 public:
  explicit Discipline(Board& board) : board_(board) {}
  Discipline(const Discipline&) = delete;
  Discipline& operator=(const Discipline&) = delete;
  virtual ~Discipline() = default;

  virtual void gate_changed(JobKey key, const Entry& entry, bool open) = 0;
  virtual void pass(Decisions& decisions, size_t most_starts) = 0;
  [[nodiscard]] virtual Standing standing(JobKey key, const Terms& terms, Time now) const = 0;
  /// Use from before this scheduler's time, in GPU seconds.
  virtual void charge(const std::string& /*user*/, double /*amount*/, Time /*when*/) {}
  /// The nodes on which the first job that waits for resources could run.
  [[nodiscard]] virtual std::set<size_t> contended_nodes() const { return {}; }

  /// The first few jobs that could use one of those nodes and wait only for room, in order, each
  /// with its number of tasks.
  using Waiting = std::vector<std::pair<const Terms*, size_t>>;
  [[nodiscard]] virtual Waiting first_waiting(const std::vector<size_t>& nodes,
                                              size_t most) const = 0;
  /// Otherwise than by a job's end.
  virtual void room_has_grown() {}

  void occupy(JobKey key, Running job);
  /// Does nothing for a job that is not running.
  void vacate(JobKey key);

 protected:
  /// A job has started or, with -1, ended.
  virtual void count(const Running& job, int times) = 0;
  void start(JobKey key, Allocation room, Decisions& decisions);
  [[nodiscard]] Board& board() const { return board_; }

 private:
  Board& board_;
};

/// How fast an allocation uses the machine, in GPUs.
double rate_of(const Allocation& allocation, const Cluster& cluster);

}  // namespace hetq
