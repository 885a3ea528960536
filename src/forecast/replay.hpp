// Replays a trace on an empty cluster.
#pragma once

#include <functional>
#include <span>

#include "forecast/speed_table.hpp"
#include "model/job.hpp"

namespace hetq {

enum class Strategy {
  kAsAsked,
  kSoonest,
  kFastest,  ///< Each job waits for the model on which it runs fastest.
};

struct ModelUse {
  std::string gpu;
  int64_t count = 0;
  size_t jobs = 0;
  double gpu_hours = 0;
  double utilisation = 0;
};

struct Replay {
  size_t jobs = 0;  ///< Those that ran. The means are in seconds.
  double mean_wait = 0;
  double mean_turnaround = 0;
  /// Turnaround, less the job's run time on the fastest GPU that it could use.
  double mean_lost = 0;
  std::vector<Duration> wait_percentiles;  ///< From the 0th to the 100th.
  Duration span{0};                        ///< From the first submission to the last end.
  std::optional<double> gpu_utilisation;
  double cpu_utilisation = 0;
  std::vector<ModelUse> models;
  /// Means over equal slices of the span.
  std::vector<double> waiting_jobs;
  std::vector<double> busy_gpus;
  std::vector<size_t> never_run;  ///< Indices into the trace.
};

/// The jobs have all ended, and are in order of submission. Where `speeds` knows a job, its run
/// time and its limit scale with its speed on the GPU that it gets. `progress` is told how many are
/// in.
Replay replay(std::span<const Job> trace, const Cluster& cluster, const SpeedTable& speeds,
              Strategy strategy, const std::function<void(size_t)>& progress = {});

}  // namespace hetq
