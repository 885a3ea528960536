#include "match/policy.hpp"

#include <fmt/format.h>

#include "model/gpu_tags.hpp"

namespace hetq {

Result<std::string> apply_gpu_policy(const Request& request, const Cluster& cluster) {
  if (cluster.unconstrained == Unconstrained::kAllow || !request.wants_gpus() ||
      !trim(request.constraint).empty() || !request.gpu_types().empty())
    return "";
  const bool has_any = std::ranges::any_of(
      cluster.nodes, [](const Node& node) { return contains(node.hardware->tags, kAnyGpuTag); });
  const std::string remedy =
      fmt::format("Add a constraint, such as -C 'vram>=40G' or -C fp64{}.",
                  has_any ? fmt::format(", or -C {} if any will do", kAnyGpuTag) : "");
  if (cluster.unconstrained == Unconstrained::kReject)
    return bad_input("a GPU job here must say which GPUs it can use", remedy);
  return fmt::format("{} {}", kPolicyWarning, remedy);
}

}  // namespace hetq
