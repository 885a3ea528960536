// Gathers from an engine all that a forecast rests on, and says in words what that is.
#pragma once

#include "engine/engine.hpp"
#include "forecast/twin.hpp"

namespace hetq {

/// From `path`, else from the target's own table, if it has one. A fault in that is only a warning.
Result<SpeedTable> load_speeds(const Engine& engine, Cluster& cluster, const std::string& path);

struct ForecastInputs {
  std::string speeds_path{};                ///< From --speeds.
  std::optional<std::vector<Job>> queue{};  ///< Where the caller has read all of it already.
  std::optional<Job> asker{};               ///< A job like those that will be proposed.
};

class Forecaster {
 public:
  /// Completes the cluster, which must outlive it, with limits and plans.
  static Result<std::unique_ptr<Forecaster>> open(Engine& engine, Cluster& cluster,
                                                  ForecastInputs inputs = {});

  Twin& twin() { return *twin_; }
  [[nodiscard]] const std::vector<Job>& queue() const { return queue_; }
  [[nodiscard]] Time now() const { return now_; }
  /// The job's place in queue(), if it waits or runs.
  [[nodiscard]] std::optional<size_t> index_of(const JobId& id) const;

  /// What those starts rest on; empty where no job waits or runs.
  [[nodiscard]] std::string queue_basis(std::span<const Outlook> outlooks) const;
  /// What that job's run time rests on.
  std::string run_time_basis(const Job& job);

 private:
  const Cluster* cluster_ = nullptr;
  Time now_;
  std::vector<Job> queue_;
  std::vector<Job> history_;
  std::optional<Twin> twin_;
  mutable std::unordered_map<std::string_view, size_t> index_;
};

/// "15:20", with the day unless that is today.
std::string clock_words(Time time, Time now);
/// "now", "25 min (10-50)" or "2 h (40 min-3 h)".
std::string range_words(const Range<Duration>& range);
Range<Duration> from_now(const Range<Time>& range, Time now);

}  // namespace hetq
