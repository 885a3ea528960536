// Slurm's way with nodes: which a job gets now, and which are kept whole for it later.
#pragma once

#include "schedule/placement.hpp"

namespace hetq {

class NodePicker {
 public:
  explicit NodePicker(Timeline& timeline) : timeline_(timeline) {}

  /// Room now, on the lightest nodes, and among those in the run of neighbours that it fits best.
  /// Only nodes in the bit set `usable` count.
  std::optional<Allocation> room_now(const Ask& ask, const std::vector<uint64_t>& usable);

  /// Claims the nodes on which the job could start first, unless that is beyond the window.
  /// Returns whether it has.
  bool plan(const Ask& ask, const Policy& policy);

  /// Whether a plan for that job might claim one of the room's nodes before its time is up.
  [[nodiscard]] bool could_claim(const Ask& ask, const Allocation& room,
                                 const Policy& policy) const;

 private:
  struct Candidate {
    size_t node = 0;
    const Berth* berth = nullptr;
    Duration limit{0};
    Time from;
  };

  std::optional<Allocation> even_room(const Ask& ask, const Demand::Option& option,
                                      const std::vector<uint64_t>& usable);
  void keep_best_run(size_t count);
  /// Leaves the nodes in `candidates_`.
  std::optional<Time> earliest(const Ask& ask, const Demand::Option& option, Time before);

  Timeline& timeline_;
  std::vector<Candidate> candidates_;
};

}  // namespace hetq
