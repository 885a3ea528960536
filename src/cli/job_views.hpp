// Tables of jobs, use and reservations.
#pragma once

#include "app/jobs.hpp"
#include "app/usage.hpp"
#include "cli/table.hpp"

namespace hetq {

/// Unless `each_task`, an array is one line with its progress.
std::string jobs_view(const JobList& list, bool each_task, Screen screen);
std::string usage_view(const UsageReport& report, Screen screen);
std::string reservations_view(const std::vector<Reservation>& reservations, Screen screen);

}  // namespace hetq
