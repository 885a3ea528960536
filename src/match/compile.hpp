// Turns a job with needs into a request in plain Slurm terms.
#pragma once

#include "match/matcher.hpp"

namespace hetq {

struct Compiled {
  Request request;
  std::vector<Route> routes;  ///< Those that the request offers the job.
  Strings notes;              ///< What the job is offered, and any choice that was made for it.
};

/// The request admits only nodes and GPUs that meet the needs, gives the job one GPU model on the
/// fewest nodes, and leaves the choice of model to Slurm where that is possible. It says so with
/// the site's tags, else with a GRES type, else with exclusions. `routes` come from settle().
Result<Compiled> compile(const Query& query, std::vector<Route> routes, const Cluster& cluster);

}  // namespace hetq
