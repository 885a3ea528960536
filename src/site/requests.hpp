// Requests that a site file or its pages hold as text.
#pragma once

#include "match/matcher.hpp"

namespace hetq {

/// `options` are as on an #SBATCH line. Fails, with the explanation, unless the request is
/// feasible.
Status check_request(const std::string& options, const Cluster& stated);

/// The GPUs that meet those needs, not counting dead ones.
Result<int> count_gpus(const std::string& needs, const Cluster& site);

}  // namespace hetq
