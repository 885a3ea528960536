// What the local engine schedules: this machine, or in a rehearsal a site's nodes as stand-ins.
#pragma once

#include "schedule/timeline.hpp"
#include "site/discover.hpp"

namespace hetq {

/// What the daemon found when it started. A client makes the same inventory from it.
struct Setup {
  Machine machine;
  std::string site_path;  ///< Empty if there is no site file.
  std::string site_text;
  bool rehearsal = false;  ///< The site may then also be a slurm.conf or a snapshot.
  Strings accounts;        ///< Those that the user holds in a rehearsal; empty for all.
  Strings limitations;     ///< What cannot be enforced on this machine.
};

struct Unit {
  Device device;
  int number = 0;  ///< What users call it: its place in the driver's order.
};

struct Inventory {
  Cluster cluster;
  std::vector<NodeLayout> layouts;
  std::vector<std::vector<Unit>> gpus;  ///< For each node, counting through its sets.
  std::string speeds_path;
  Strings real_vendors;
  Strings stand_in_vendors;

  /// The index on that node of the GPU with that selector.
  [[nodiscard]] std::optional<int> find_gpu(size_t node, std::string_view selector) const;
};

/// Outside a rehearsal, the site file's entry for this host, or for "localhost", adds facts and
/// tags. It may also set the CPUs and memory that jobs get, and declare stand-in GPUs.
Result<Inventory> make_inventory(const Setup& setup);

/// This machine as far as a rehearsal cares: whose GPUs it must hide from jobs.
Machine rehearsal_host();

}  // namespace hetq
