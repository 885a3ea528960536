// Changing jobs, and running them again.
#pragma once

#include "engine/engine.hpp"

namespace hetq {

/// `changes` are options of sbatch, and --throttle. On Slurm, needs are compiled as for a new job.
Status update_jobs(Engine& engine, const std::vector<JobId>& ids, Settings changes,
                   const Progress& progress);

/// Returns the ids under which they will run. Tasks of an array that have not ended are left alone.
Result<std::vector<JobId>> run_again(Engine& engine, const std::vector<JobId>& ids,
                                     bool only_failed);

}  // namespace hetq
