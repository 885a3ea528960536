// Slurm's order: a main pass that stops at each partition's first blocked job, and a backfill pass,
// at intervals, that keeps whole nodes for the blocked ones.
#pragma once

#include "schedule/discipline.hpp"

namespace hetq {

std::unique_ptr<Discipline> slurm_passes(Board& board);

}  // namespace hetq
