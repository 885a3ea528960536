// A site's rule for GPU jobs that do not say which GPU they need. The submit hook and the
// one-machine engine both apply it.
#pragma once

#include "model/cluster.hpp"
#include "model/request.hpp"

namespace hetq {

inline constexpr std::string_view kPolicyWarning =
    "this job has no constraint, so it may get any GPU.";

/// A warning, which is empty where there is nothing to say, or the refusal.
Result<std::string> apply_gpu_policy(const Request& request, const Cluster& cluster);

}  // namespace hetq
