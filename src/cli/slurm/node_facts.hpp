// A node's facts in Slurm's spelling, as sinfo, scontrol and noderes share them.
#pragma once

#include "cli/slurm/command.hpp"

namespace hetq::slurm {

struct NodeFacts {
  const Node& node;
  const Hardware& hardware;
  const NodeStatus& status;
  const bool reserved;

  NodeFacts(const LocalCluster& local, size_t index);

  [[nodiscard]] bool out() const { return node.state != NodeState::kUp; }
  [[nodiscard]] bool down() const { return node.state >= NodeState::kDown; }
  /// "mix", "mixed" and "MIXED+DRAIN".
  [[nodiscard]] std::string short_state() const;
  [[nodiscard]] std::string long_state() const;
  [[nodiscard]] std::string full_state() const;
  /// Slurm's number for the state, by which sinfo sorts.
  [[nodiscard]] int state_rank() const;
  [[nodiscard]] std::string reason() const;
  [[nodiscard]] std::string features() const;
  [[nodiscard]] std::string gres() const;
  [[nodiscard]] std::string gres_used() const;
  [[nodiscard]] int cores() const { return hardware.cpus / hardware.threads_per_core; }
};

/// The nodes that are in any partition, ascending. Slurm knows no others.
std::vector<size_t> queued_nodes(const Cluster& cluster);

}  // namespace hetq::slurm
