// The hours for which jobs have held GPUs and CPUs.
#pragma once

#include "app/target.hpp"

namespace hetq {

struct UsageRow {
  std::string user;
  std::string account;
  std::string gpu;  ///< Empty for jobs with no GPU.
  int jobs = 0;     ///< A job that was requeued counts for each run.
  double gpu_hours = 0;
  double cpu_hours = 0;
};

struct UsageReport {
  std::string cluster;
  Time since;
  std::vector<UsageRow> rows;  ///< The most GPU hours first.
};

/// Only the part of each run that lies after `since` counts. An empty `user` is everyone.
Result<UsageReport> report_usage(Target& target, const std::string& user, Time since);

}  // namespace hetq
