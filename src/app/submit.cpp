#include "app/submit.hpp"

#include <fmt/format.h>

#include "app/fit.hpp"
#include "app/prospects.hpp"
#include "app/read_submission.hpp"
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

/// Inside a job, srun starts a step of that job.
bool is_step(const Submission& submission) {
  return submission.command == SlurmCommand::kSrun && !env_value("SLURM_JOB_ID").empty();
}

/// Refuses needs where hetq cannot see, or cannot override, everything that decides placement.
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

/// Slurm accepts a job whose output folder is missing, and it then fails without a trace.
Strings missing_output_folders(const Submission& submission) {
  Strings warnings;
  const std::string directory = submission.directory();
  for (const std::string_view option : {"output", "error"}) {
    const std::string folder = parent_folder(value_of(submission.settings(), option));
    if (has_text(folder, "%") ||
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

Plan pass_through(const Submission& submission, const Cluster& cluster) {
  Plan plan{.request = submission.requests.front()};
  if (!submission.opaque.empty() || is_step(submission)) return plan;
  for (size_t i = 0; i < submission.requests.size() && !plan.doubt; ++i) {
    const Result<Query> query = query_of(submission, i, cluster);
    if (!query) {
      plan.doubt = query.error();
      break;
    }
    const FitReport report = report_fit(*query, match(*query, cluster), cluster);
    if (!report.feasible()) plan.doubt = no_fit_error(report);
    for (const std::string& warning : report.warnings) add_unique(plan.warnings, warning);
  }
  return plan;
}

Error why_nothing_fits(const Query& query, const Match& found, const Cluster& cluster) {
  const FitReport report = report_fit(query, found, cluster);
  Error error = no_fit_error(report);
  for (const std::string& warning : report.warnings)
    error.remedy += (error.remedy.empty() ? "Note: " : "\nNote: ") + warning;
  return error;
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

}  // namespace

Result<Plan> compile_for_slurm(Query query, Cluster& cluster, Engine& engine,
                               const Submission* submission) {
  Match found = match(query, cluster);
  if (!found.feasible()) return Failure(why_nothing_fits(query, found, cluster));
  Settled settled = HETQ_TRY(settle(
      query, found, cluster, engine.remote() != nullptr ? engine.remote()->arch : host_arch()));
  if (submission != nullptr) {
    LeftOut left_out =
        HETQ_TRY(models_to_leave_out(*submission, query, settled.routes, cluster, engine));
    query.avoided = std::move(left_out.models);
    std::erase_if(settled.routes,
                  [&](const Route& route) { return contains(query.avoided, route.model); });
    if (!left_out.note.empty()) settled.notes.push_back(std::move(left_out.note));
  }
  Compiled compiled = compile(query, std::move(settled.routes), cluster);
  found.routes = std::move(compiled.routes);
  Plan plan{std::move(compiled.request), std::move(compiled.notes),
            report_fit(query, found, cluster).warnings};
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
  if (!engine.speaks_slurm())
    return Plan{.request = submission.requests.front(), .warnings = reading_warnings(submission)};
  Cluster cluster = HETQ_TRY(engine.cluster(Detail::kAccess));
  // That option is hetq's, so Slurm would never see it and refuse it.
  if (submission.requests.front().gpu_share) HETQ_TRY(query_of(submission, 0, cluster));
  const bool needs = has_needs(submission, cluster);
  if (needs) HETQ_TRY(check_placeable(submission));
  Plan plan = needs ? HETQ_TRY(compile_for_slurm(HETQ_TRY(query_of(submission, 0, cluster)),
                                                 cluster, engine, &submission))
                    : pass_through(submission, cluster);
  for (const Strings& more :
       {reading_warnings(submission),
        engine.remote() == nullptr ? missing_output_folders(submission) : Strings()})
    plan.warnings.insert(plan.warnings.end(), more.begin(), more.end());
  return plan;
}

Result<int> carry_out(const Plan& plan, const Submission& submission, Engine& engine,
                      const Progress& progress) {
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

Result<std::string> dry_run(const Plan& plan, const Submission& submission, Engine& engine,
                            const Progress& progress) {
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
