// Composable pools. A site file and Slurm give each host the GPUs that it holds. For matching and
// scheduling, a pool is *opened*: each host gets the most that it could hold, and Node::pooled says
// how many of those are there now.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// How the reasons begin for which the composer drains a node.
inline constexpr std::string_view kComposerMark = "hetq compose: ";
inline constexpr std::string_view kMovingReason = "hetq compose: moving GPUs";

/// The tag by which a dynamic node joins a partition.
std::string partition_tag(std::string_view partition);
/// A node that never starts, and makes Slurm queue jobs for GPUs that no host holds yet.
std::string placeholder_name(std::string_view pool, size_t number);

/// Takes the placeholders and those tags out of what Slurm shows, and notes which pools have them.
void drop_placeholders(Cluster& cluster);

enum class WhichPools {
  kAll,
  kDriven,    ///< Those whose fabric hetq can drive.
  kPrepared,  ///< Those for which Slurm has placeholders.
};

/// The hardware must be identified. A pool that is open stays as it is.
void open_pools(Cluster& cluster, WhichPools which);

/// The hosts of an open pool whose GPUs can move.
std::vector<size_t> hosts_of(const Cluster& cluster, size_t pool);

/// Closes the pool, with those counts on hosts_of() for good.
void fix_layout(Cluster& cluster, size_t pool, const std::vector<int>& counts);

/// Whether the node is a host of a pool that hetq drives, and so registers with Slurm by itself.
const Pool* dynamic_pool_of(const Node& node, const Cluster& site);

}  // namespace hetq
