// Listing, cancelling and reading the output of jobs.
#pragma once

#include <functional>
#include <vector>

#include "engine/engine.hpp"
#include "forecast/sampling.hpp"

namespace hetq {

/// In order of id, each with its GPU model where that can be told.
Result<std::vector<Job>> list_jobs(Engine& engine, const JobFilter& filter);

struct JobList {
  std::string cluster;
  Time now;
  std::vector<Job> jobs;
  std::vector<Outlook> outlooks;  ///< One for each job; empty ones for those that have ended.
  std::string basis;
};

/// Jobs of one user and name that were submitted together, each to another GPU model. Those that
/// have completed, of which there are at least two, come first, from the quickest.
using ComparedRuns = std::vector<const Job*>;
std::vector<ComparedRuns> compare_runs(const std::vector<Job>& jobs);
/// Its speed beside that of the slowest run; nothing unless it has completed.
std::optional<double> relative_speed(const Job& job, const ComparedRuns& runs);

Result<JobList> list_with_forecasts(Engine& engine, const JobFilter& filter,
                                    const std::string& speeds_path);

/// Fails, naming it, if one of the ids is not among the jobs.
Status check_found(const std::vector<JobId>& ids, const std::vector<Job>& jobs);

struct Cancelled {
  std::vector<JobId> ids;
  std::vector<Job> already_ended;
};

/// Touches no job unless every id is known.
Result<Cancelled> cancel_jobs(Engine& engine, const std::vector<JobId>& ids,
                              std::optional<int> signal);

struct LogOptions {
  bool error_stream = false;
  bool follow = false;  ///< Wait for more until the job ends.
  std::optional<size_t> last_lines;
};

/// Passes the job's output to `sink` piece by piece, and returns the file's path.
Result<std::string> read_log(Engine& engine, const JobId& id, const LogOptions& options,
                             const std::function<void(std::string_view)>& sink);

}  // namespace hetq
