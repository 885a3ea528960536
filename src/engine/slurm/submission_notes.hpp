// Slurm forgets a job minutes after it ends, and sacct has neither its script nor, before 24.05,
// its output path. So hetq notes the jobs that it submits, for `hetq logs` and `hetq retry`.
#pragma once

#include <vector>

#include "model/job.hpp"
#include "slurmtext/submission.hpp"

namespace hetq {

struct SubmissionNote {
  std::string directory;  ///< Where the job runs.
  std::string output;
  std::string error;
  std::string submitted_in;
  std::string script;  ///< For sbatch's standard input.
  Strings command;
};

/// Does nothing if the note cannot be written: the job matters more.
void remember_submission(const JobId& id, const Submission& submission, const Strings& command);

std::optional<SubmissionNote> recall_submission(const Job& job);
void remember_submission(const JobId& id, const SubmissionNote& note);

/// Fills in the paths that `jobs` lack, with Slurm's default where there is no note.
void recall_output_paths(std::vector<Job>& jobs);

}  // namespace hetq
