#include "engine/local/client/job_options.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/local/client/client.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/request_text.hpp"
#include "sys/host.hpp"
#include "sys/starter.hpp"

namespace hetq {
namespace {

Failure refused(std::string place, std::string_view what) {
  return at(std::move(place), bad_input(fmt::format("the local engine cannot honour {}", what),
                                        "Leave it out, or submit to a cluster with --on slurm."));
}

bool has_harmless_value(const Setting& setting) {
  if (setting.name == "mpi") return setting.value == "none";
  if (!setting.name.starts_with("cluster")) return true;
  return contains(Strings{"all", "local", env_value(kRehearsalVariable)}, setting.value);
}

Result<Strings> control_flags(const Submission& submission) {
  Strings flags;
  Settings settings;
  for (Setting setting : submission.settings()) {
    if (!is_control_option(setting.name)) continue;
    const Strings streams = {"output", "error", "input"};
    if (contains(streams, setting.name) && lower(setting.value) == "none")
      setting.value = "/dev/null";
    if (setting.name == "begin") {
      const Time begin = HETQ_TRY(at(setting.place, parse_moment(setting.value, clock_now())));
      setting.value = std::to_string(begin.time_since_epoch().count());
    }
    if (setting.name == "requeue") std::erase(flags, "--no-requeue");
    flags.push_back(fmt::format("--{}{}{}", setting.name,
                                setting.name.ends_with("requeue") ? "" : "=", setting.value));
    settings.push_back(std::move(setting));
  }
  if (HETQ_TRY(read_control(settings)).name.empty())
    flags.push_back("--job-name=" + submission.default_name());
  return flags;
}

Launch launch_of(const Submission& submission) {
  Launch launch{.environment = exported_environment(submission, true),
                .umask = static_cast<int>(umask(0)),
                .limits = soft_limits()};
  umask(static_cast<mode_t>(launch.umask));
  if (submission.has("wrap"))
    launch.script = "#!/bin/sh\n" + value_of(submission.settings(), "wrap") + "\n";
  if (submission.script) launch.script = submission.script->text;
  if (!submission.operands.empty())
    launch.arguments.assign(submission.operands.begin() + 1, submission.operands.end());
  // A script that starts steps needs an srun, and where there is none, none is shadowed.
  if (launch.script.contains("srun") && find_on_path("srun", X_OK).empty()) {
    for (std::string& entry : launch.environment) {
      if (entry.starts_with("PATH=") && !slurm_commands_folder().empty())
        entry += ":" + slurm_commands_folder();
    }
  }
  return launch;
}

}  // namespace

Result<Strings> check_local_options(const Submission& submission) {
  if (submission.components.size() > 1) return refused("", "a heterogeneous job");
  if (!submission.opaque.empty() && !submission.opaque.starts_with("--"))
    return refused("", submission.opaque);
  Strings hints;
  for (const Setting& setting : submission.settings()) {
    if (!setting.known) return unknown_option(setting, job_option_rules(submission.command));
    const LocalUse use = local_use(setting.name, submission.command);
    const std::string place = setting.source == Source::kFlag ? "" : setting.place;
    if (use == LocalUse::kRefused) return refused(place, "--" + setting.name);
    if (!has_harmless_value(setting))
      return refused(place, fmt::format("--{}={}", setting.name, setting.value));
    if (use == LocalUse::kHint) add_unique(hints, "--" + setting.name);
  }
  if (hints.empty()) return {};
  return Strings{fmt::format("{} {} no effect on this machine", in_words(hints),
                             hints.size() == 1 ? "has" : "have")};
}

Status check_job_files(const Submission& submission) {
  const Job job{.directory = submission.directory()};
  if (!is_folder(job.directory))
    return bad_input(fmt::format("there is no folder {}", job.directory),
                     "Create it, or change --chdir.");
  for (const std::string_view option : {"output", "error"}) {
    const Setting* setting = find_setting(submission.settings(), option);
    std::string pattern = setting != nullptr ? setting->value : "";
    if (pattern.empty() && option == "output" && submission.command == SlurmCommand::kSbatch)
      pattern = "slurm-%j.out";
    if (pattern.empty() || lower(pattern) == "none" || parent_folder(pattern).contains("%"))
      continue;
    const std::string path = expand_file_pattern(pattern, job);
    if (access((path_exists(path) ? path : parent_folder(path)).c_str(), W_OK) == 0 &&
        !is_folder(path))
      continue;
    return at(setting != nullptr ? setting->place : "",
              bad_input(fmt::format("the job could not write {} in {}", base_name(pattern),
                                    real_path(parent_folder(path))),
                        "Create the folder, or name another file with --output."));
  }
  return {};
}

Result<NewJob> new_job(const Submission& submission) {
  NewJob job{.token = random_word(),
             .flags = request_flags(submission.requests.front()),
             .array = value_of(submission.settings(), "array"),
             .hold = submission.has("hold"),
             .directory = real_path(submission.directory()),
             .command = submission.operands.empty() ? "" : submission.operands.front()};
  std::ranges::move(HETQ_TRY(control_flags(submission)), std::back_inserter(job.flags));
  if (submission.has("for")) job.flags.push_back("--for=" + value_of(submission.settings(), "for"));
  if (submission.command == SlurmCommand::kSbatch) {
    job.launch = launch_of(submission);
    if (!job.command.empty()) job.command = real_path(job.command);
  } else if (submission.command == SlurmCommand::kSrun) {
    job.mode = Mode::kRun;
  } else {
    job.mode = submission.has("no-shell") ? Mode::kBareAllocation : Mode::kAllocation;
  }
  return job;
}

Result<Strings> step_flags(const Submission& submission, bool whole_job) {
  const auto written = [&](std::string_view name) {
    const Setting* setting = find_setting(submission.settings(), name);
    return setting != nullptr && setting->source == Source::kFlag;
  };
  Request request = submission.requests.front();
  // The job's own counts, which come back in variables, ask a step for nothing more.
  if (whole_job || !written("gpus")) request.gpus.clear();
  if (whole_job || !written("gres")) request.gres_gpus.clear();
  if (whole_job || !written("gpus-per-node")) request.gpus_per_node.clear();
  if (written("gpus") || written("gres") || written("gpus-per-node")) {
    if (!written("gpus-per-task") && !whole_job) request.gpus_per_task.clear();
  }
  request.no_gpus |= lower(value_of(submission.settings(), "gres")) == "none";
  if (!written("ntasks") && written("ntasks-per-node")) request.tasks.reset();
  if (written("ntasks") && !written("ntasks-per-node")) request.tasks_per_node.reset();
  if (!written("nodes")) request.min_nodes = request.max_nodes = std::nullopt;
  if (whole_job) request.nodelist.clear();
  Strings flags = request_flags(request);
  flags.push_back("--job-name=" + (written("job-name") ? value_of(submission.settings(), "job-name")
                                                       : submission.default_name()));
  const bool exact = submission.has("exact") || (written("exclusive") && !whole_job);
  if (exact && !submission.has("whole")) flags.emplace_back("--exact");
  if (submission.has("overlap")) flags.emplace_back("--overlap");
  return flags;
}

Strings exported_environment(const Submission& submission, bool new_identity) {
  const Strings items = split_list(value_of(submission.settings(), "export"));
  const bool all = items.empty() || lower(items[0]) == "all";
  const Strings always = {"HOME", "USER", "LOGNAME", "SHELL", "XDG_STATE_HOME"};
  const Strings settings = {"SLURM_CONF", "SLURM_TIME_FORMAT"};
  Strings environment = current_environment();
  std::erase_if(environment, [&](const std::string& entry) {
    const std::string_view name = cut(entry, '=').first;
    if (name.starts_with("SLURM_")) return new_identity && !contains(settings, name);
    return !all && !name.starts_with("HETQ_") && !contains(items, name) && !contains(always, name);
  });
  if (!all && !contains(items, "PATH")) {
    // Whoever has asked for hetq's Slurm commands keeps them.
    const std::string srun = find_on_path("srun", X_OK);
    const bool own = !srun.empty() && real_path(srun) == real_path("/proc/self/exe");
    set_variable(environment, "PATH",
                 (own ? parent_folder(srun) + ":" : "") + "/usr/local/bin:/usr/bin:/bin");
  }
  for (const std::string& item : items) {
    if (item.contains("=")) set_variable(environment, cut(item, '=').first, cut(item, '=').second);
  }
  if (new_identity)
    environment.insert(environment.end(),
                       {"SLURM_SUBMIT_DIR=" + real_path("."), "SLURM_SUBMIT_HOST=" + host_name()});
  return environment;
}

}  // namespace hetq
