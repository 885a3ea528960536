// Jobs that have ended, kept in a file so that slurmdbd is asked only for what is new.
#pragma once

#include "engine/slurm/commands.hpp"

namespace hetq {

/// The user's own jobs of the last 30 days and, unless `only_own`, other people's of the last 3.
/// Where sacct fails, the answer is what was known before.
std::vector<Job> cached_history(const SlurmCommands& slurm, const std::string& cluster,
                                bool only_own);

}  // namespace hetq
