#include "forecast/backtest.hpp"

#include <numeric>

#include "forecast/twin.hpp"

namespace hetq {
namespace {

/// The job as the queue showed it then, without what was still to happen.
Job as_seen_at(Job job, Time now) {
  const bool waits = job.started > now;
  job.state = waits ? "PENDING" : "RUNNING";
  job.ended.reset();
  job.exit_code.reset();
  job.eligible = std::min(job.eligible, std::optional(now));
  if (!waits) return job;
  job.started.reset();
  job.nodes.clear();
  job.gpu.clear();
  return job;
}

double mean_distance(const std::vector<double>& values, double from) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [&](double sum, double value) { return sum + std::abs(value - from); }) /
         static_cast<double>(values.size());
}

}  // namespace

Backtest backtest(std::span<const Job> trace, const Cluster& cluster, const SpeedTable& speeds,
                  const std::function<void(size_t)>& progress) {
  // The first jobs have no history, and meet a cluster whose earlier jobs the trace lacks.
  const size_t first = trace.size() / 5;
  Backtest score;
  std::vector<double> waits;
  std::vector<double> errors;
  std::optional<Time> last;
  for (size_t step = 1; step <= kBacktestMoments && !trace.empty(); ++step) {
    if (progress) progress(step);
    const size_t known = first + (trace.size() - 1 - first) * step / kBacktestMoments;
    const Time now = *trace[known].submitted;
    if (std::exchange(last, now) == now) continue;
    ++score.moments;
    std::vector<Job> queue;
    std::vector<Job> history;
    std::vector<size_t> waiting;
    std::vector<Time> real_starts;
    for (auto job = trace.begin(); job != trace.end() && job->submitted <= now; ++job) {
      if (job->ended <= now) history.push_back(*job);
      // What a job that was not yet eligible waited for is not in the trace.
      if (job->ended <= now || (job->started > now && job->eligible > now)) continue;
      if (!queue.emplace_back(as_seen_at(*job, now)).pending()) continue;
      waiting.push_back(queue.size() - 1);
      real_starts.push_back(*job->started);
    }
    if (waiting.empty()) continue;
    const std::vector<Outlook> outlooks =
        Twin(cluster, queue, history, speeds, now).outlooks(waiting);
    for (size_t i = 0; i < waiting.size(); ++i) {
      const auto& start = outlooks[i].start;
      score.unknown += start ? 0 : 1;
      if (!start) continue;
      waits.push_back(seconds_in(real_starts[i] - now));
      errors.push_back(std::abs(seconds_in(real_starts[i] - start->p50)));
      score.inside_range +=
          start->p10 <= real_starts[i] && real_starts[i] <= start->p90.value_or(Time::max()) ? 1
                                                                                             : 0;
    }
  }
  score.forecasts = errors.size();
  if (errors.empty()) return score;
  std::ranges::sort(waits);
  std::ranges::sort(errors);
  score.mean_error = mean_distance(errors, 0);
  score.median_error = errors[errors.size() / 2];
  score.constant_error = mean_distance(waits, waits[waits.size() / 2]);
  score.inside_range /= static_cast<double>(errors.size());
  return score;
}

}  // namespace hetq
