// A planned job as the lines that its script would begin with.
#pragma once

#include "app/fit.hpp"
#include "app/submit.hpp"

namespace hetq {

/// "#SBATCH --gpus=2", and so on. Where only one account opens the plan's partition, they name it.
Strings sbatch_lines(const Plan& plan, const FitReport& report);

}  // namespace hetq
