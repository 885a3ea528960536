// What a pool is worth: the best that could be done without moving its GPUs.
#pragma once

#include "forecast/replay.hpp"

namespace hetq {

struct FixedLayout {
  std::string words;  ///< "cerio as 4+4".
  Replay replay;
};

/// Of the layouts that leave the fewest jobs unable to run, the one with the least mean wait. Pools
/// are settled one after another. Nothing unless `pooled`, the trace's own replay, used one.
std::optional<FixedLayout> best_fixed_layout(std::span<const Job> trace, const Cluster& cluster,
                                             const SpeedTable& speeds, Strategy strategy,
                                             const Replay& pooled);

}  // namespace hetq
