// How long one job may run, as a distribution.
#pragma once

#include <memory>

#include "schedule/terms.hpp"

namespace hetq {

/// SplitMix64. It is cheap to seed, so each job in each sample has a stream of its own, and two
/// forecasts that differ in one job draw the same for all the others.
class Random {
 public:
  Random(uint64_t sample, uint64_t stream) : state_(sample) { state_ = next() ^ stream; }

  /// Above 0 and below 1.
  double uniform() { return (static_cast<double>(next() >> 11) + 0.5) * 0x1p-53; }
  size_t below(size_t count) { return static_cast<size_t>(next() % count); }

 private:
  uint64_t next();

  uint64_t state_;
};

/// The value below which that share of a bell-shaped distribution of unit deviation lies.
double bell_quantile(double share);

/// Earlier runs, each blurred a little.
struct Spread {
  std::vector<float>
      logs;  ///< Of seconds at a slowdown of 1 or, if `relative`, of shares of the limit.
  double blur = 0;
  double weight = 0;  ///< The chance that a job is like these, rather than like a wider circle.
  bool relative = false;
};

struct Estimate {
  enum class Basis { kNothing, kLimit, kSite, kHabits, kLikeJobs };

  Basis basis = Basis::kNothing;
  std::vector<std::shared_ptr<const Spread>> circles;  ///< The narrowest first.
  Duration limit = kForever;
  std::shared_ptr<const Pace> pace;

  /// One run time of more than `elapsed`, and at most `most`. With no basis it is kForever.
  [[nodiscard]] Duration draw(Random& random, double slowdown, Duration most,
                              Duration elapsed = Duration(-1)) const;
  /// The median at a slowdown of 1, whatever the limit.
  [[nodiscard]] std::optional<Duration> usual() const;
  /// How many earlier runs the narrowest circle has.
  [[nodiscard]] size_t runs() const { return circles.empty() ? 0 : circles.front()->logs.size(); }
};

/// Whether a job is to get the model that finishes it soonest. That is the default with needs.
bool wants_soonest(const Demand& demand);

/// Tells the local scheduler what to expect of a job, and whether it waits for a faster GPU.
void add_expectations(Terms& terms, const Estimate& estimate, bool soonest);

}  // namespace hetq
