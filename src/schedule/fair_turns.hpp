// The one-machine engine's order.
//
// Each user's jobs stand in order of submission, and like ones share a lane, so a pass costs as
// much for a hundred thousand as for one. A pass takes the user whose next job has the highest
// priority: the time that it has waited since that user was last served, less a penalty for recent
// use. Waiting has no cap and the penalty has one, so no job starves. A job that does not fit gets
// a plan on the timeline, and later jobs start only where they leave the plans whole.
#pragma once

#include "schedule/discipline.hpp"

namespace hetq {

std::unique_ptr<Discipline> fair_turns(Board& board);

}  // namespace hetq
