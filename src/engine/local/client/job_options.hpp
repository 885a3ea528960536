// Turns a submission into what the daemon or a keeper is sent. Each option is honoured, refused by
// name, or ignored with a notice.
#pragma once

#include "engine/local/protocol.hpp"
#include "slurmtext/submission.hpp"

namespace hetq {

/// Returns a notice for the options that are ignored, or nothing.
Result<Strings> check_local_options(const Submission& submission);

/// Refuses a job whose folder or output file is missing: it would fail unseen, perhaps after a long
/// wait.
Status check_job_files(const Submission& submission);

Result<NewJob> new_job(const Submission& submission);

/// The flags of the step that srun runs: in a job of its own with `whole_job`, else in another.
Result<Strings> step_flags(const Submission& submission, bool whole_job);

/// This process's environment, as --export says. With `new_identity`, the variables of a job that
/// this process is in are left out.
Strings exported_environment(const Submission& submission, bool new_identity);

}  // namespace hetq
