// Gathers a job from its flags, its script and the environment, merging them once, as Slurm does.
#pragma once

#include "match/query.hpp"
#include "slurmtext/submission.hpp"

namespace hetq {

enum class Purpose { kFit, kSubmit, kRun, kShell, kAllocate };

OptionRules submission_rules(Purpose purpose);

/// `arguments` follow the command's name. With --help or --version, there are no requests.
Result<Submission> read_submission(Purpose purpose, const Strings& arguments);

/// What the user should know about how the submission was read.
Strings reading_warnings(const Submission& submission);

/// For when Slurm is not there to judge options that hetq does not know: refuses those that look
/// misspelt, and returns a note on the rest.
Result<Strings> judge_unknown_options(const Submission& submission);

/// Where the error's place is an option's bare name, makes it where that option was written.
Error where_written(Error error, const Submission& submission, size_t component = 0);

/// One component's query. An error's place is where the option at fault was written.
Result<Query> query_of(const Submission& submission, size_t component, const Cluster& cluster);
/// The same for a request that was made from that component's.
Result<Query> query_of(const Submission& submission, const Request& request, size_t component,
                       const Cluster& cluster);

/// Inside a job, srun starts a step of that job.
bool is_step(const Submission& submission);

}  // namespace hetq
