// Keeps a job out of the queue while it is held, too early, dependent or over its array's limit.
#pragma once

#include "schedule/dependencies.hpp"

namespace hetq {

class Gates {
 public:
  /// Told when a job may compete for resources, and when it no longer may.
  using Listener = std::function<void(JobKey, const Entry&, bool open)>;

  Gates(Roster roster, Listener listener)
      : tracker_(std::move(roster)), listener_(std::move(listener)) {}

  /// Adds a job, or replaces it.
  void put(JobKey key, const Entry& entry, bool running, Time now);
  /// For a job whose gate is open.
  void start(JobKey key, Time now);
  void end(JobKey key, bool succeeded, Time now);
  /// Lets through the jobs that were waiting only for this time.
  void advance_to(Time now);

  /// Null for a job that has ended.
  [[nodiscard]] const Entry* find(JobKey key) const;
  /// kNone if the gate is open.
  [[nodiscard]] Wait why(JobKey key) const { return jobs_.at(key).wait; }
  [[nodiscard]] bool has_family(JobKey family) const;
  [[nodiscard]] size_t size() const { return jobs_.size(); }
  /// Whether a job that wants a GPU waits, for any reason.
  [[nodiscard]] bool gpus_wanted() const { return gpu_jobs_waiting_ > 0; }
  [[nodiscard]] std::optional<Time> next_change() const;
  /// The jobs that have asked to be cancelled once their dependencies cannot be met, and now are.
  std::vector<JobKey> take_doomed();

 private:
  struct Gated {
    Entry entry;
    Wait wait = Wait::kHeld;
    bool running = false;
  };
  struct Throttle {
    std::set<JobKey> parked;
    int through = 0;  ///< Tasks that run, or whose gates are open.
  };
  /// A user, a job name, and a family that has it.
  using Named = std::tuple<std::string, std::string, JobKey>;

  void set_waiting(JobKey key, const Entry& entry, bool waiting);
  void remove(JobKey key);
  void close(JobKey key, Gated& job);
  void judge(JobKey key, Time now);
  void refill(JobKey family);
  void announce(const Entry& entry, Phase phase, Time now);
  void free_singleton(const Terms& ended, Time now);
  [[nodiscard]] bool is_first_of_name(const Terms& terms) const;

  DependencyTracker tracker_;
  Listener listener_;
  std::map<JobKey, Gated> jobs_;
  std::map<JobKey, Throttle> throttles_;
  std::map<Named, int> names_;
  std::set<std::pair<Time, JobKey>> alarms_;
  std::vector<JobKey> doomed_;
  int64_t gpu_jobs_waiting_ = 0;
};

}  // namespace hetq
