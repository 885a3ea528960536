// What a job inherits from the shell that submits it.
#pragma once

#include "match/matcher.hpp"
#include "slurmtext/submission.hpp"

namespace hetq {

/// The CPU architecture, other than `host_arch`, that the job is sent to; else empty. A plain
/// request that may as well stay on this one does not count.
std::string foreign_arch(const Query& query, const std::vector<Route>& routes,
                         std::string_view host_arch);

/// Gives the job these NAME=VALUE variables, whose values have no commas. With `afresh`, it
/// inherits no others, unless the user has written --export.
void set_job_environment(Submission& submission, const Strings& variables, bool afresh);

}  // namespace hetq
