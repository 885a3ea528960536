// A twin of a cluster at one moment: its nodes, its queue, and what its history teaches.
#pragma once

#include "forecast/casting.hpp"
#include "forecast/sampling.hpp"

namespace hetq {

/// A job that has not been submitted. Its id may name the tasks of an array.
struct Proposal {
  Job job;
  std::shared_ptr<const Demand> demand;
};

/// What stands between a waiting job and its start. The numbers are indices into the queue.
struct Obstacles {
  bool placeable = false;      ///< Nodes in service could hold it.
  std::optional<Quota> quota;  ///< One that it would exceed now.
  int64_t quota_amount = 0;    ///< What it takes of that.
  std::vector<size_t> quota_users;
  bool unmodelled = false;  ///< Slurm gives a reason that the twin knows nothing of.
  bool has_room = false;    ///< But for other jobs' plans and reservations.
  std::vector<size_t> holders;
  std::vector<size_t> ahead;
  std::vector<const Booking*> bookings;  ///< Others', on its nodes, within its time limit.
};

class Twin {
 public:
  /// All must outlive it. Jobs of the history that end after `now` are not seen. `askers` are jobs
  /// like those that will be proposed.
  Twin(const Cluster& cluster, std::span<const Job> queue, std::span<const Job> history,
       SpeedTable speeds, Time now, std::span<const Job> askers = {});

  /// For those jobs of the queue, none of which has ended.
  [[nodiscard]] std::vector<Outlook> outlooks(const std::vector<size_t>& jobs,
                                              Sampling sampling = {}) const;
  /// Each as if it alone were submitted now.
  std::vector<Outlook> try_new(const std::vector<Proposal>& proposals);
  /// If that waiting job were changed to this. It keeps its place in the queue.
  Outlook try_change(size_t job, const Job& changed, Sampling sampling);

  Obstacles obstacles(size_t job);
  /// One that the job would exceed all by itself.
  std::optional<Quota> impossible_quota(const Proposal& proposal);
  /// For a run to completion.
  std::shared_ptr<const Estimate> estimate(const Job& job);
  void assume(const Job& job, Pace pace) {
    run_times_.assume(casting_.kind_of(job), std::move(pace));
  }
  std::shared_ptr<const Demand> demand_of(const Job& job) { return casting_.demand_of(job); }

  /// How many ended jobs it has learned from.
  [[nodiscard]] size_t lessons() const { return lessons_; }
  /// Whether nodes are in use by jobs that it was not shown.
  [[nodiscard]] bool has_unseen_jobs() const { return has_unseen_jobs_; }
  [[nodiscard]] const SpeedTable& speeds() const { return run_times_.table(); }

 private:
  void learn(std::span<const Job> history);
  void cast_queue();
  void add_unseen(std::vector<Share> shares);
  void expect_newcomers(std::span<const Job> history);
  Terms terms_of(const Job& job, JobKey family, std::shared_ptr<const Demand> demand,
                 const Estimate& estimate);
  Watch add_actors(const Job& job, Terms terms, std::shared_ptr<const Estimate> estimate,
                   size_t most);
  [[nodiscard]] Dependencies dependencies_of(const Job& job) const;
  [[nodiscard]] double priority_offset(const Terms& terms) const;

  const std::span<const Job> queue_;
  Casting casting_;
  RunTimes run_times_;
  Scene scene_;
  std::vector<Watch> watches_;  ///< By index into the queue.
  std::unordered_map<int64_t, JobKey> families_;
  std::set<std::pair<std::string_view, std::string_view>> singletons_;
  /// By association, how far the priorities that Slurm shows are from those worked out here.
  std::map<std::optional<size_t>, std::vector<double>> offsets_;
  double usual_offset_ = 0;
  size_t lessons_ = 0;
  bool has_unseen_jobs_ = false;
};

}  // namespace hetq
