// Scores forecasts on a site's own history.
#pragma once

#include <functional>
#include <span>

#include "forecast/speed_table.hpp"
#include "model/job.hpp"

namespace hetq {

struct Backtest {
  size_t moments = 0;
  size_t forecasts = 0;  ///< Of a waiting job's start. The errors are in seconds.
  size_t unknown = 0;    ///< Waiting jobs that got none.
  double mean_error = 0;
  double median_error = 0;
  double inside_range = 0;  ///< The share of real starts from p10 to p90.
  double constant_error =
      0;  ///< The mean error of the one guess for all that hindsight finds best.
};

inline constexpr size_t kBacktestMoments = 40;

/// At moments spread over the trace, rebuilds the queue as it was, and forecasts from the jobs that
/// had ended by then. `progress` is told how many moments are done.
Backtest backtest(std::span<const Job> trace, const Cluster& cluster, const SpeedTable& speeds,
                  const std::function<void(size_t)>& progress = {});

}  // namespace hetq
