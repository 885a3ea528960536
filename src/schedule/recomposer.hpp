// Moves pooled GPUs within the scheduler, as `hetq compose --watch` does on a real fabric.
#pragma once

#include "schedule/discipline.hpp"
#include "schedule/pool_plan.hpp"

namespace hetq {

class Recomposer {
 public:
  explicit Recomposer(Board& board);

  /// Before a pass.
  void finish_moves(Discipline& discipline);
  /// After a pass, for the jobs that still wait.
  void plan(Discipline& discipline, Decisions& decisions);

 private:
  struct Fabric {
    size_t pool = 0;
    std::vector<size_t> hosts;
    PoolState state;
    std::optional<Time> quiet_since{};
    std::optional<Time> done{};  ///< While GPUs move, to `layout`.
    std::vector<int> layout{};
  };

  void refresh(Fabric& fabric) const;
  [[nodiscard]] PoolPlan next_plan(Fabric& fabric, const Discipline& discipline,
                                   Decisions& decisions) const;

  Board& board_;
  std::vector<Fabric> fabrics_;
};

}  // namespace hetq
