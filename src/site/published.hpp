// A site as Slurm sees it once the generated configuration is in use.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// With the derived tags, weights, safe memory and core affinity, and its hardware identified.
Cluster as_published(Cluster site);

/// Slurm fills the lightest nodes first. So jobs take the least that they ask for: nodes without
/// GPUs by memory, and after them GPUs by memory and bandwidth.
int derived_weight(const Hardware& hardware);

/// What jobs may be given. It is less than the node has only beside an APU or a superchip.
Bytes safe_memory(const Hardware& hardware);

/// The cores of a socket, as gres.conf numbers them.
std::string cores_of_socket(const Hardware& hardware, int socket);

}  // namespace hetq
