// Lays running jobs and reservations out on the nodes, from the totals that engines report.
#pragma once

#include "forecast/casting.hpp"

namespace hetq {

class Occupants {
 public:
  /// Marks, on the casting's stage, what is out of service or reserved.
  Occupants(Casting& casting, Time now);

  /// An even part of each of its nodes, as far as that is still free.
  Allocation seat(const Job& job);
  /// What each node shows in use beyond that. Unless jobs are `hidden`, a node that has some of
  /// them differs only in having been read a moment earlier.
  std::vector<Share> unexplained(bool hidden);

 private:
  void take(Share& share, int gpus, std::optional<size_t> set);
  void book(const Reservation& reservation, Stage& stage) const;

  const Casting& casting_;
  const Cluster& cluster_;
  std::vector<Usage> used_;
  std::vector<std::vector<Bytes>> vram_;  ///< Taken of each GPU.
};

}  // namespace hetq
