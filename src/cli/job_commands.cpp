#include "cli/job_commands.hpp"

#include "app/json.hpp"
#include "cli/guide.hpp"
#include "cli/invocation.hpp"
#include "cli/views.hpp"

namespace hetq {
namespace {

Result<int> fit_command(const Submission& submission) {
  std::vector<Target> targets = HETQ_TRY(open_targets(submission.settings()));
  const std::vector<FitReport> reports = HETQ_TRY(fit(submission, targets));
  for (const FitReport& report : reports) {
    if (!submission.has("json"))
      print_section(reports.size(), report.cluster, fit_view(report, current_screen()));
    warn(report.warnings);
  }
  if (submission.has("json")) print(fit_json(reports));
  return std::ranges::any_of(reports, &FitReport::feasible) ? 0 : static_cast<int>(ErrorKind::kNo);
}

void announce(const Submission& submission, const JobId& id, std::string_view cluster) {
  if (submission.has("json")) return print(object_json({{"id", id.text()}}));
  if (submission.has("parsable"))
    return print(fmt::format("{}{}{}\n", id.text(), cluster.empty() ? "" : ";", cluster));
  if (submission.has("quiet")) return;
  print(fmt::format("Submitted batch job {}{}{}\n", id.text(),
                    cluster.empty() ? "" : " on cluster ", cluster));
}

void tell_of(const Submission& submission, const Strings& notes, const Strings& warnings) {
  warn(warnings);
  for (const std::string& note : submission.has("quiet") ? Strings() : notes) say("hetq: " + note);
}

Result<int> submit_one(const Submission& submission, Engine& engine) {
  const Plan plan = HETQ_TRY(plan_submission(submission, engine));
  tell_of(submission, plan.notes, plan.warnings);
  const Progress progress{
      [&](const JobId& id, std::string_view cluster) { announce(submission, id, cluster); }, say};
  if (!submission.has("dry-run")) return carry_out(plan, engine, progress);
  const std::string line = HETQ_TRY(dry_run(plan, engine, progress));
  print(submission.has("json") ? object_json({{"command", line}}) : line + "\n");
  return 0;
}

std::string study_view(const Study& study) {
  std::vector<std::vector<Cell>> rows;
  for (const StudyRun& run : study.runs)
    rows.push_back({run.gpu, std::to_string(run.gpus), run.arch, join(run.partitions, ","),
                    run.account, run.toolchain});
  std::string text =
      render_table({{"GPU"}, {"GPUS"}, {"ARCH"}, {"PARTITION"}, {"ACCOUNT"}, {"TOOLCHAIN"}},
                   std::move(rows), {});
  for (const RuledOut& each : study.skipped)
    text += fmt::format("Skipped {}: {}\n", each.gpu, each.reason);
  return std::string(trim(text));
}

Result<int> submit_each(const Submission& submission, Engine& engine) {
  Study study = HETQ_TRY(plan_study(submission, engine));
  tell_of(submission, study.notes, study.warnings);
  if (!submission.has("quiet")) say(study_view(study));
  const bool json = submission.has("json");
  const int status = start_study(study, engine,
                                 {[&](const JobId& id, std::string_view cluster) {
                                    if (!json) announce(submission, id, cluster);
                                  },
                                  say});
  if (json) print(study_json(study));
  for (const StudyRun& run : study.runs) {
    if (!json && !run.command.empty()) print(run.command + "\n");
  }
  const int outcome = submission.has("wait") ? HETQ_TRY(await_study(study, engine)) : 0;
  return status != 0 ? status : outcome;
}

}  // namespace

Result<int> job_command(Purpose purpose, const Submission& submission, const Strings& arguments) {
  if (submission.has("guide") && purpose != Purpose::kFit)
    return bad_input("--guide is an option of fit", "Run `hetq fit --guide`.");
  if (submission.has("guide")) return guide_command(submission, arguments);
  if (purpose == Purpose::kFit) return fit_command(submission);
  if (submission.has("each") && purpose != Purpose::kSubmit)
    return bad_input("--each is for batch jobs", "Use `hetq submit --each gpu`.");
  const Target target = HETQ_TRY(open_one_target(submission.settings()));
  return (submission.has("each") ? submit_each : submit_one)(submission, *target.engine);
}

}  // namespace hetq
