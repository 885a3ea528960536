// Plays a queue forward many times, with run times drawn afresh, and sums up when some jobs start.
//
// A scene has no job's real run time and no real future job, so a forecast cannot use either. The
// draws are seeded and the work is counted, not timed: the same scene gives the same answer.
#pragma once

#include "forecast/estimate.hpp"
#include "forecast/virtual_run.hpp"

namespace hetq {

/// A job, or one task of an array.
struct Actor {
  JobKey key{};
  Entry entry;
  std::shared_ptr<const Estimate> estimate;
  Time since;  ///< When it was queued or, if it runs, started.
  std::optional<Allocation> held;
  int stands_for = 1;  ///< So many tasks of a huge array, run one after another.
};

struct Scene {
  Time now;
  std::vector<Actor> actors;  ///< By ascending key.
  /// Jobs like these keep coming at that rate, as they have been seen to for so long.
  std::vector<Actor> newcomers;
  double arrivals_per_second = 0;
  Duration arrivals_seen_for{0};

  /// For a scheduler's dependencies.
  [[nodiscard]] Roster roster() const;
};

/// Some neighbouring actors: their first start and their last finish.
struct Watch {
  size_t first = 0;
  size_t count = 1;
};

template <typename T>
struct Range {
  T p10;
  T p50;
  std::optional<T> p90;  ///< Unset where it may never happen.
};

struct Outlook {
  std::optional<Range<Time>> start;  ///< Unset where it is likelier than not never to happen.
  std::optional<Range<Time>> finish;
  std::optional<Range<Duration>> length;  ///< Of one job that has not started.
  bool extrapolated = false;              ///< The queue was too long to play as far as its start.
};

struct Sampling {
  int most_samples = 200;
  int64_t effort = 50'000'000;  ///< For all samples together. There are at least two.
};

std::vector<Outlook> sample_outlooks(const Stage& stage, const Scene& scene,
                                     const std::vector<Watch>& watches, Sampling sampling = {});

}  // namespace hetq
