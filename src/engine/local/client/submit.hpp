// sbatch, srun and salloc on this machine's engine.
#pragma once

#include "engine/local/client/client.hpp"
#include "engine/local/client/tasks.hpp"

namespace hetq {

/// The job that srun would start a step in: the one that --jobid names, or that this process is in.
std::optional<JobId> enclosing_job(const Submission& submission);

/// Asks whether the job would be taken, and where it would run if no other waited.
Result<Reply> try_locally(const Client& client, const Submission& submission, Voice voice,
                          const Progress& progress);

/// Returns the job's exit status where the user waits for it, else zero. A refusal's place is the
/// name of the option at fault.
Result<int> submit_locally(const Client& client, const Submission& submission, Voice voice,
                           const Progress& progress);

}  // namespace hetq
