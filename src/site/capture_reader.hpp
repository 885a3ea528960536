// Reads a capture into a node.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

struct Discovered {
  Node node;  ///< It has no name where the capture has none.
  /// Drivers that fail. With any, the node's GPUs are unknown.
  Strings problems;
  Strings warnings;
};

/// Cards and parts of cards that the catalogue lacks are added to it.
Result<Discovered> read_capture(const std::string& folder, GpuCatalogue& catalogue);

}  // namespace hetq
