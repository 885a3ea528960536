// Folds nodes that are described alike into ranges.
#pragma once

#include <functional>

#include "model/cluster.hpp"

namespace hetq {

struct NodeRange {
  std::string names;               ///< A host list.
  std::vector<const Node*> nodes;  ///< In that list's order.
  std::string description;

  [[nodiscard]] const Node& first() const { return *nodes.front(); }
};

/// Groups stand in the order of their first nodes. Nodes with an empty description are left out.
std::vector<NodeRange> group_nodes(const Cluster& cluster,
                                   const std::function<std::string(const Node&)>& describe);

/// Remembers what `describe` says of each class of hardware.
std::function<const std::string&(const Hardware&)> once_per_class(
    std::function<std::string(const Hardware&)> describe);

}  // namespace hetq
