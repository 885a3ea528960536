// For a queue that is too long to play to its end: the rest is poured into the nodes like a liquid.
//
// Each job, in order, joins the kind of node that has the least work ahead, and starts when that
// work would be done at the rate at which those nodes are used now.
#pragma once

#include <unordered_map>

#include "schedule/placement.hpp"

namespace hetq {

class Backlog {
 public:
  Backlog(const Cluster& cluster, const Timeline& timeline);

  struct Turn {
    Time start;
    const Demand::Option* option = nullptr;
    const Berth* berth = nullptr;
    size_t pool = 0;
  };
  /// Nothing if no node in service can take it.
  std::optional<Turn> next_turn(const Demand& demand);
  void take(const Turn& turn, Duration length);

 private:
  /// Nodes with the same hardware, in the same partitions.
  struct Pool {
    double nodes = 0;
    double nodes_used = 0;
    double seconds_ahead = 0;
  };

  const Timeline& timeline_;
  std::vector<size_t> pool_of_;  ///< By node.
  std::vector<Pool> pools_;
  std::unordered_map<const NodeGroup*, std::vector<size_t>> pools_in_;
};

}  // namespace hetq
