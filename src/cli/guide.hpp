// `hetq fit --guide`: asks what a job is, and ends with its #SBATCH lines.
#pragma once

#include "slurmtext/submission.hpp"

namespace hetq {

/// `submission` was read from `arguments`. What they already say is not asked.
Result<int> guide_command(const Submission& submission, Strings arguments);

}  // namespace hetq
