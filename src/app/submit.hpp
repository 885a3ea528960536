// Plans a submission by the safety rules, and hands it to the engine.
#pragma once

#include "app/derivation.hpp"

namespace hetq {

struct Plan {
  Request request;  ///< For the engine.
  Strings notes;
  Strings warnings;
  /// Why hetq expects Slurm to refuse a plain request. That passes through all the same, since a
  /// site's plugins may rewrite it; this is the better message if Slurm does refuse.
  std::optional<Error> doubt;
  std::string foreign_arch;  ///< Where the job leaves the submitting host's.
  Submission submission;     ///< With what hetq adds that is not part of the request.
};

Result<Plan> plan_submission(const Submission& submission, Engine& engine);

/// For a query with needs. Given its submission, models that finish it clearly later are left out.
Result<Plan> compile_for_slurm(Query query, Cluster& cluster, Engine& engine,
                               const Submission* submission = nullptr,
                               const std::optional<Workload>& workload = {});

/// The CPU architecture of the host on which the engine's commands run.
std::string submitting_arch(const Engine& engine);

/// Refuses needs where hetq cannot see, or cannot override, everything that decides placement.
Status check_placeable(const Submission& submission);

Error why_nothing_fits(const Query& query, const Match& found, const Cluster& cluster);

/// The note for a job that inherits no environment, since it goes to that architecture.
std::string afresh_words(std::string_view arch);

/// Turns the local engine's refusal into the full answer: why nothing fits, and what would.
Error explain_refusal(Error refusal, const Submission& submission, const Cluster& cluster);

/// Returns the job's exit status where the user waits for it, else zero.
Result<int> carry_out(const Plan& plan, Engine& engine, const Progress& progress);

/// What would be done, without doing it: on Slurm, the command. Fails where the job would.
Result<std::string> dry_run(const Plan& plan, Engine& engine, const Progress& progress);

}  // namespace hetq
