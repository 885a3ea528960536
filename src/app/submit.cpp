#include "app/submit.hpp"

#include <fmt/format.h>

#include "app/fit.hpp"
#include "app/job_environment.hpp"
#include "app/prospects.hpp"
#include "app/read_submission.hpp"
#include "engine/local/client/client.hpp"
#include "match/compile.hpp"
#include "match/settle.hpp"
#include "match/warnings.hpp"
#include "sys/file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

bool has_needs(const Submission& submission, const Cluster& cluster) {
  return std::ranges::any_of(submission.requests, [&](const Request& request) {
    return mentions_needs(request.constraint, cluster) || mentions_needs(request.prefer, cluster) ||
           asks_for_soonest(request);
  });
}

/// Slurm accepts a job whose output folder is missing, and it then fails without a trace.
Strings missing_output_folders(const Submission& submission) {
  Strings warnings;
  const std::string directory = submission.directory();
  for (const std::string_view option : {"output", "error"}) {
    const std::string folder = parent_folder(value_of(submission.settings(), option));
    if (folder.contains("%") ||
        is_folder(folder.starts_with('/') ? folder : fmt::format("{}/{}", directory, folder)))
      continue;
    add_unique(
        warnings,
        fmt::format(
            "the output folder {} does not exist here; before Slurm 23.02 that fails the job",
            folder));
  }
  return warnings;
}

Plan pass_through(const Submission& submission, const Cluster& cluster, std::string_view arch) {
  Plan plan{.request = submission.requests.front()};
  if (!submission.opaque.empty() || is_step(submission)) return plan;
  for (size_t i = 0; i < submission.requests.size() && !plan.doubt; ++i) {
    const Result<Query> query = query_of(submission, i, cluster);
    if (!query) {
      plan.doubt = query.error();
      break;
    }
    const Match found = match(*query, cluster);
    plan.foreign_arch = foreign_arch(*query, found.routes, arch);
    const FitReport report = report_fit(*query, found, cluster);
    if (!report.feasible()) plan.doubt = no_fit_error(report);
    add_all_unique(plan.warnings, report.warnings);
  }
  return plan;
}

/// The local engine matches a job itself, so only a refusal costs a look at the machine.
Failure explained(Error refusal, const Submission& submission, Engine& engine) {
  if (engine.remote() != nullptr || refusal.kind == ErrorKind::kEngine)
    return Failure(std::move(refusal));
  const auto cluster =
      refusal.kind == ErrorKind::kNo ? engine.cluster(Detail::kAccess) : Failure(refusal);
  return Failure(cluster ? explain_refusal(std::move(refusal), submission, *cluster)
                         : where_written(std::move(refusal), submission));
}

Failure refused_as_expected(Error doubt, const Error& refusal) {
  doubt.remedy += (doubt.remedy.empty() ? "" : "\n") + refusal.cause;
  return Failure(std::move(doubt));
}

Result<Plan> plan_on_slurm(const Submission& submission, const Derivation& derivation,
                           Cluster& cluster, Engine& engine) {
  // That option is hetq's, so Slurm would never see it and refuse it.
  if (submission.requests.front().gpu_share) HETQ_TRY(query_of(submission, 0, cluster));
  const Variant& variant = best_variant(derivation, cluster);
  if (variant.added.empty() && !has_needs(submission, cluster))
    return pass_through(submission, cluster, submitting_arch(engine));
  HETQ_TRY(check_placeable(submission));
  return compile_for_slurm(HETQ_TRY(query_of(submission, variant, cluster)), cluster, engine,
                           &submission, derivation.workload);
}

/// The daemon judges the request itself. What was derived is tried here, to explain a refusal.
Result<Plan> plan_locally(const Submission& submission, const Derivation& derivation,
                          const Cluster& cluster, const Engine& engine) {
  const Variant& variant = best_variant(derivation, cluster);
  Plan plan{.request = variant.request};
  const Result<Query> query = query_of(submission, variant, cluster);
  if (variant.added.empty() && (!query || is_step(submission))) return plan;
  if (is_step(submission)) HETQ_TRY(check_placeable(submission));
  if (!query) return Failure(query.error());
  const Match found = match(*query, cluster);
  if (!found.feasible() && !variant.added.empty())
    return Failure(why_nothing_fits(*query, found, cluster));
  plan.foreign_arch = foreign_arch(*query, found.routes, submitting_arch(engine));
  return plan;
}

Result<Plan> plan_with_cluster(const Submission& submission, const std::optional<Binary>& binary,
                               Engine& engine) {
  Cluster cluster = HETQ_TRY(engine.cluster(Detail::kAccess));
  const Derivation derivation = HETQ_TRY(derive_needs(submission, binary, cluster));
  const Variant& variant = best_variant(derivation, cluster);
  const Strings lines = derivation_lines(derivation, variant);
  Result<Plan> plan = engine.speaks_slurm() ? plan_on_slurm(submission, derivation, cluster, engine)
                                            : plan_locally(submission, derivation, cluster, engine);
  if (!plan) {
    std::string& remedy = plan.error().remedy;
    if (!lines.empty()) remedy += (remedy.empty() ? "" : "\n") + join(lines, "\n");
    return plan;
  }
  plan->notes.insert(plan->notes.begin(), lines.begin(), lines.end());
  const auto query = derivation.model ? make_query(variant.request, cluster) : bad_input("", "");
  for (const Strings& more :
       {derivation.warnings,
        query ? tight_fits(derivation, variant, match(*query, cluster).routes) : Strings()})
    plan->warnings.insert(plan->warnings.end(), more.begin(), more.end());
  return plan;
}

}  // namespace

std::string submitting_arch(const Engine& engine) {
  return engine.remote() != nullptr ? engine.remote()->arch : host_arch();
}

std::string afresh_words(std::string_view arch) {
  return fmt::format(
      "on {} nodes the job inherits none of this shell's variables; name those that it needs in "
      "--export",
      arch);
}

Status check_placeable(const Submission& submission) {
  const std::string remedy = "Use the site's own tags in this job: `hetq nodes` lists them.";
  if (submission.components.size() > 1) {
    return bad_input(
        "needs cannot be used in a heterogeneous job, where one -C overrides every component's",
        remedy);
  }
  if (!submission.opaque.empty())
    return bad_input("needs cannot be combined with " + submission.opaque, remedy);
  if (is_step(submission)) {
    return bad_input(
        "inside a Slurm job, `run` starts a step on the GPUs that the job has, so needs cannot "
        "apply",
        "Put the needs on the job itself, or use `hetq submit` for a new one.");
  }
  return {};
}

Error why_nothing_fits(const Query& query, const Match& found, const Cluster& cluster) {
  const FitReport report = report_fit(query, found, cluster);
  Error error = no_fit_error(report);
  for (const std::string& warning : report.warnings)
    error.remedy += (error.remedy.empty() ? "Note: " : "\nNote: ") + warning;
  return error;
}

Result<Plan> compile_for_slurm(Query query, Cluster& cluster, Engine& engine,
                               const Submission* submission,
                               const std::optional<Workload>& workload) {
  Match found = match(query, cluster);
  if (!found.feasible()) return Failure(why_nothing_fits(query, found, cluster));
  Settled settled = HETQ_TRY(settle(query, found, cluster, submitting_arch(engine)));
  if (submission != nullptr) {
    LeftOut left_out = HETQ_TRY(
        models_to_leave_out(*submission, query, settled.routes, workload, cluster, engine));
    query.avoided = std::move(left_out.models);
    std::erase_if(settled.routes,
                  [&](const Route& route) { return contains(query.avoided, route.model); });
    if (!left_out.note.empty()) settled.notes.push_back(std::move(left_out.note));
  }
  Compiled compiled = HETQ_TRY(compile(query, std::move(settled.routes), cluster));
  found.routes = std::move(compiled.routes);
  Plan plan{std::move(compiled.request), std::move(compiled.notes),
            report_fit(query, found, cluster).warnings};
  plan.foreign_arch = foreign_arch(query, found.routes, submitting_arch(engine));
  plan.notes.insert(plan.notes.end(), settled.notes.begin(), settled.notes.end());
  return plan;
}

Error explain_refusal(Error refusal, const Submission& submission, const Cluster& cluster) {
  const Result<Query> query = query_of(submission, 0, cluster);
  const Match found = query ? match(*query, cluster) : Match();
  const bool about_fit =
      refusal.kind == ErrorKind::kNo && refusal.place != "jobid" && query && !found.feasible();
  return about_fit ? why_nothing_fits(*query, found, cluster)
                   : where_written(std::move(refusal), submission);
}

Result<Plan> plan_submission(const Submission& submission, Engine& engine) {
  if (!engine.speaks_slurm() && submission.has("speeds")) {
    return at("--speeds", bad_input("the one-machine engine has one table of speeds for all jobs",
                                    "Save it as speeds.csv, beside the site file."));
  }
  const std::optional<Binary> binary = HETQ_TRY(binary_of(submission, engine));
  // Reading the machine would double the time that a small local job takes.
  const bool is_simple = !engine.speaks_slurm() && !names_a_source(submission) &&
                         env_value(kRehearsalVariable).empty() &&
                         (!binary || (binary->code.units.empty() &&
                                      (binary->arch.empty() || binary->arch == host_arch())));
  Plan plan = is_simple ? Plan{.request = submission.requests.front()}
                        : HETQ_TRY(plan_with_cluster(submission, binary, engine));
  plan.submission = submission;
  if (!plan.foreign_arch.empty() && !submission.has("export") &&
      submission.components.size() == 1) {
    set_job_environment(plan.submission, {"HETQ_ARCH=" + plan.foreign_arch}, true);
    plan.notes.push_back(afresh_words(plan.foreign_arch));
    std::erase_if(plan.warnings,
                  [](const std::string& each) { return each.contains("PATH and modules"); });
  }
  for (const Strings& more :
       {reading_warnings(submission), engine.speaks_slurm() && engine.remote() == nullptr
                                          ? missing_output_folders(submission)
                                          : Strings()})
    plan.warnings.insert(plan.warnings.end(), more.begin(), more.end());
  return plan;
}

Result<int> carry_out(const Plan& plan, Engine& engine, const Progress& progress) {
  const Submission& submission = plan.submission;
  const auto voice_doubt = [&] {
    if (plan.doubt)
      progress.say("hetq: warning: Slurm takes the job, but it may never start. " +
                   describe(*plan.doubt));
  };
  // srun replaces this process, so its verdict must be asked for beforehand.
  const bool interactive = submission.command == SlurmCommand::kSrun;
  const bool has_unknown = !std::ranges::all_of(submission.settings(), &Setting::known);
  if (interactive && engine.speaks_slurm() && (plan.doubt || has_unknown)) {
    const Status verdict = engine.check(submission, plan.request, progress);
    if (!verdict && plan.doubt && verdict.error().kind != ErrorKind::kEngine)
      return refused_as_expected(*plan.doubt, verdict.error());
    HETQ_TRY(verdict);
    voice_doubt();
  }
  Progress reporting = progress;
  reporting.accepted = [&](const JobId& id, std::string_view cluster) {
    voice_doubt();
    progress.accepted(id, cluster);
  };
  Result<int> status = engine.submit(submission, plan.request, reporting);
  if (!status && !engine.speaks_slurm()) return explained(status.error(), submission, engine);
  if (status || !plan.doubt || status.error().kind == ErrorKind::kEngine || has_unknown)
    return status;
  return refused_as_expected(*plan.doubt, status.error());
}

Result<std::string> dry_run(const Plan& plan, Engine& engine, const Progress& progress) {
  const Submission& submission = plan.submission;
  if (engine.speaks_slurm()) {
    for (const std::string& note : HETQ_TRY(judge_unknown_options(submission)))
      progress.say("hetq: warning: " + note);
    if (plan.doubt) return Failure(*plan.doubt);
    return slurm_command_line(submission, plan.request);
  }
  const Status verdict = engine.check(submission, plan.request, progress);
  if (!verdict) return explained(verdict.error(), submission, engine);
  return "The job would be queued on " +
         (engine.remote() != nullptr ? engine.remote()->ssh.host() : "this machine") + ".";
}

}  // namespace hetq
