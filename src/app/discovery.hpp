// Discovers the hardware of several hosts, and enters it in a site.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

struct Discovery {
  /// Each node has its source as its place. A host whose GPUs are unknown is not among them.
  Cluster found;
  Strings problems;  ///< One for each such host.
};

/// A source is "local", "slurm" for each of its nodes by ssh, "ssh://" and a host list, or a
/// capture. With `save_folder`, each host's capture is kept there under its name.
Result<Discovery> discover(const Strings& sources,
                           const std::shared_ptr<const GpuCatalogue>& catalogue,
                           const std::string& save_folder);

/// Leaves a margin, since Slurm drains a node that has less than is stated, and gives nodes that
/// differ by little the same.
void round_memory_down(Cluster& found);

/// What was measured replaces what is stated, but for what the operator has chosen: tags, GRES
/// types, pools, stand-ins, and fewer CPUs or less memory than there are.
void enter_hardware(Cluster& site, const Cluster& found);

}  // namespace hetq
