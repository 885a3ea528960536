// Clusters that an operator might have.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// `addition` is "h200:8", or several such with commas. A model that the cluster has comes in more
/// nodes like those that hold it. A new one comes in nodes like the largest GPU node, with the tags
/// that all GPU nodes have, and is filled first. The last node may have fewer GPUs than the others.
Result<Cluster> with_more_gpus(Cluster cluster, std::string_view addition);

}  // namespace hetq
