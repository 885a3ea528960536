// Jobs that have run, from `sacct -P` text or the Standard Workload Format.
#pragma once

#include "model/job.hpp"

namespace hetq {

struct BadRow {
  size_t line = 0;
  std::string cause;
};

struct Trace {
  std::vector<Job> jobs;   ///< Each has its three times. They are in order of submission.
  bool has_starts = true;  ///< Else each is shown as starting when it was submitted.
  std::vector<BadRow> unreadable;
  size_t unfinished =
      0;  ///< Rows of jobs that never started, or had not ended. Steps do not count.
};

/// Of sacct's columns it needs Submit, and either Start and End, Elapsed or ElapsedRaw.
Result<Trace> read_trace(std::string_view text, std::string_view file);

/// Text that read_trace() reads back, with all that a forecast learns from.
std::string trace_text(const std::vector<Job>& jobs);

}  // namespace hetq
