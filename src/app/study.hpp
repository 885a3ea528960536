// `submit --each gpu`: one run of a job on every GPU model that its request allows.
#pragma once

#include "app/fit.hpp"
#include "app/submit.hpp"

namespace hetq {

struct StudyRun {
  std::string gpu;
  int gpus = 1;
  std::string arch;
  Strings partitions;
  std::string account;
  std::string toolchain;  ///< The compiler and target, in words.
  Plan plan;
  std::optional<JobId> id;
  std::string command;  ///< In a dry run.
  std::string failure;  ///< Why it was refused.
};

struct Study {
  std::vector<StudyRun> runs;  ///< Never empty.
  std::vector<RuledOut> skipped;
  Strings notes;
  Strings warnings;
};

Result<Study> plan_study(const Submission& submission, Engine& engine);

/// Submits each run, or with --dry-run only tries it. One that is refused does not stop the others.
/// Returns the exit status so far.
int start_study(Study& study, Engine& engine, const Progress& progress);

/// Waits for the runs, and returns the exit status of the first that failed.
Result<int> await_study(const Study& study, Engine& engine);

}  // namespace hetq
