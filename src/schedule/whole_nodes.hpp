// Slurm's way with nodes: which a job gets now, and which are kept whole for it later.
#pragma once

#include <set>

#include "schedule/placement.hpp"

namespace hetq {

class NodePicker {
 public:
  explicit NodePicker(Timeline& timeline) : timeline_(timeline) {}

  /// Room now, on the lightest nodes, and among those in the run of neighbours that it fits best.
  /// Only nodes in the bit set `usable` count.
  std::optional<Allocation> room_now(const Ask& ask, const std::vector<uint64_t>& usable);

  /// Claims the nodes on which Slurm would plan the job, unless that is beyond the window.
  void plan(const Ask& ask, const Policy& policy);
  void drop_plans();
  /// A job with its limit then has started or, with -1, ended.
  void count_end(Time end, int times);

  /// Whether a plan for that job might claim one of the room's nodes before its time is up.
  [[nodiscard]] bool could_claim(const Ask& ask, const Allocation& room,
                                 const Policy& policy) const;

 private:
  struct Candidate {
    size_t node = 0;
    const Berth* berth = nullptr;
    Duration limit{0};
    Time from;
    int free_cpus = 0;
  };

  std::optional<Allocation> even_room(const Ask& ask, const Demand::Option& option,
                                      const std::vector<uint64_t>& usable);
  /// Returns false if there are fewer.
  bool keep_best_run(size_t count);
  /// No plan can start before this. The nodes that are free first are left in `candidates_`.
  Time earliest(const Ask& ask, const Demand::Option& option, Time before);
  [[nodiscard]] Time end_of_batch(Time first_end, Time needed) const;
  /// When the running jobs would have left room on nodes that are unclaimed from `from` on. The
  /// nodes that the job would get are left in `candidates_`.
  std::optional<Time> will_run(const Ask& ask, const Demand::Option& option, Time from);
  void claim(Time start, const Policy& policy);

  Timeline& timeline_;
  std::vector<Candidate> candidates_;
  std::multiset<Time> run_ends_;
  std::vector<Time> plan_ends_;  ///< Ascending.
};

}  // namespace hetq
