// A cluster in small: only a few of each kind of node. A job that needs no more nodes than that
// fits there just as it does in the whole, and is matched in a time that does not grow with it.
#pragma once

#include <unordered_map>

#include "model/cluster.hpp"

namespace hetq {

class Miniatures {
 public:
  /// Of its Slurm nodes.
  explicit Miniatures(Cluster cluster);

  /// With that many of each kind.
  Cluster& with(size_t each);
  /// Also with the required nodes, and without the excluded ones. Names that it lacks are ignored.
  [[nodiscard]] Cluster with(size_t each, const Strings& required, const Strings& excluded) const;

  /// From this many on, a miniature is the whole cluster.
  [[nodiscard]] size_t largest_kind() const { return largest_kind_; }
  /// A host list of all nodes that are of a kind with one of those.
  [[nodiscard]] std::string all_like(const Strings& names) const;

 private:
  struct NodeKind {
    std::vector<size_t> nodes;
    std::vector<size_t> partitions;
    std::string hosts;
  };

  Cluster frame_;  ///< With no nodes.
  std::shared_ptr<const TagCounts> tags_;
  std::vector<Node> nodes_;
  std::vector<NodeKind> kinds_;
  std::unordered_map<std::string, std::pair<size_t, size_t>> by_name_;  ///< Index and kind.
  std::map<size_t, Cluster> made_;
  size_t largest_kind_ = 1;
};

}  // namespace hetq
