// The one scheduler: events and time in, decisions out.
//
// Each user's jobs stand in order of submission, and like ones share a lane, so a pass costs as
// much for a hundred thousand as for one. A pass takes the user whose next job has the highest
// priority: the time that it has waited since that user was last served, less a penalty for recent
// use. Waiting has no cap and the penalty has one, so no job starves. A job that does not fit gets
// a plan on the timeline, and later jobs start only where they leave the plans whole.
#pragma once

#include "schedule/fair_share.hpp"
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
};

class Scheduler {
 public:
  /// `cluster` must outlive it.
  Scheduler(const Cluster& cluster, std::vector<NodeLayout> layouts, Roster roster);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// Adds a waiting job, or replaces one. A running job goes back to waiting.
  void enqueue(JobKey key, const Entry& entry, Time now);
  /// Adds a job that is running already, or replaces one.
  void adopt(JobKey key, const Entry& entry, Allocation allocation, Time started, Time now);
  void end(JobKey key, bool succeeded, Time now);
  void set_service(size_t node, Service service);
  void set_bookings(std::vector<Booking> bookings);
  /// Counts a run from before this scheduler's time towards the user's share.
  void charge(const std::string& user, const Allocation& held, Time from, Time until, Time now);

  /// Starts at most that many jobs.
  Decisions pass(Time now, size_t most_starts);

  /// For a waiting job, as of the last pass.
  [[nodiscard]] Wait why(JobKey key) const;
  /// In seconds; zero for a job whose gate is shut.
  [[nodiscard]] Duration priority(JobKey key, Time now) const;
  [[nodiscard]] const Gates& gates() const { return gates_; }
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }
  [[nodiscard]] const Booking* find_booking(std::string_view name) const;
  /// Those that wait or run.
  [[nodiscard]] size_t jobs_of(const std::string& user) const;

  /// The nodes on which the first job that waits for resources could run.
  [[nodiscard]] const std::set<size_t>& contended_nodes() const { return contended_; }

 private:
  struct Lane {
    std::shared_ptr<const Terms> terms;  ///< Of any of its jobs.
    std::map<JobKey, Time> jobs;         ///< With the time since which each has been queued.
    Wait wait = Wait::kPriority;
    int checked_in = -1;  ///< The epoch for which the next three hold.
    bool placeable = false;
    int cpus = 0;
    int gpus = 0;
  };
  using LaneId = std::tuple<const Demand*, std::optional<Duration>, int>;
  using Turn = std::pair<int, JobKey>;  ///< The nice value and key of a lane's first job.
  struct UserState {
    std::map<LaneId, Lane> lanes;
    std::map<Turn, Lane*> order;
    Time last_served;
    size_t jobs = 0;
    int running = 0;
    int cpus = 0;
    int gpus = 0;
  };
  struct Running {
    std::string user;
    Allocation allocation;
    double rate = 0;
  };
  class Pass;

  static LaneId lane_id(const Terms& terms);
  void gate_changed(JobKey key, const Entry& entry, bool open);
  void occupy(JobKey key, const Terms& terms, Allocation allocation, Time started);
  void vacate(JobKey key);
  [[nodiscard]] double rate_of(const Allocation& allocation) const;
  [[nodiscard]] Duration priority_of(const UserState& user, const Lane& lane, Time queued,
                                     Time now) const;

  const Cluster& cluster_;
  Timeline timeline_;
  Gates gates_;
  FairShare fair_share_;
  std::map<std::string, UserState> users_;
  std::map<JobKey, Running> running_;
  std::vector<Booking> bookings_;
  std::set<size_t> contended_;

  int epoch_ = 0;  ///< Counts changes to what is in service or booked.
  bool gate_opened_ = false;
  Time now_;
};

}  // namespace hetq
