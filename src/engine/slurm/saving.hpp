// Saves a live Slurm's state.
#pragma once

#include "engine/slurm/commands.hpp"

namespace hetq {

/// All but its history and its configuration files. What accounting does not answer is among the
/// warnings.
Result<Snapshot> save_slurm(const SlurmCommands& slurm, Strings& warnings);

}  // namespace hetq
