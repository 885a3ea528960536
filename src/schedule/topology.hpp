// Chooses among a node's free GPUs and CPUs, by how they are wired.
#pragma once

#include "schedule/timeline.hpp"

namespace hetq {

/// `count` of the `free` GPUs: with the most links among them, then near the same CPUs, then
/// cutting the fewest links to those that stay free. With `must_link`, nothing is returned unless
/// links join them all.
std::optional<std::vector<int>> closest_gpus(const NodeLayout& layout, const std::vector<int>& free,
                                             size_t count, bool must_link);

/// CPUs for the share that no running job has, near its GPUs where possible. Empty where the
/// node's CPUs are not known.
std::vector<int> nearest_cpus(const Timeline& timeline, const Share& share);

}  // namespace hetq
