#include "app/read_submission.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "app/target.hpp"
#include "site/binary_file.hpp"
#include "slurmtext/request_text.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace hetq {
namespace {

SlurmCommand slurm_command_for(Purpose purpose) {
  if (purpose == Purpose::kFit || purpose == Purpose::kSubmit) return SlurmCommand::kSbatch;
  return purpose == Purpose::kAllocate ? SlurmCommand::kSalloc : SlurmCommand::kSrun;
}

/// The flags of each component, which a lone ":" separates, and then the operands.
Result<std::vector<Settings>> read_flags(const Strings& arguments, const OptionRules& rules,
                                         Strings& operands) {
  std::vector<Settings> components;
  std::vector<Word> words = as_words(arguments);
  for (bool more = true; more;) {
    ParsedOptions parsed = HETQ_TRY(parse_options(words, rules));
    components.push_back(std::move(parsed.settings));
    words = std::move(parsed.operands);
    more = !words.empty() && words.front().text == ":";
    if (more) words.erase(words.begin());
  }
  for (Word& word : words) operands.push_back(std::move(word.text));
  return components;
}

/// sbatch takes only scripts.
void wrap_program(const std::string& path, Settings& flags, Submission& submission) {
  const auto add = [&](const std::string& name, const std::string& value) {
    flags.push_back(
        {name, value, {fmt::format("--{}={}", name, value)}, Source::kFlag, "--" + name});
  };
  if (find_setting(flags, "job-name") == nullptr && env_value("SBATCH_JOB_NAME").empty())
    add("job-name", base_name(path));
  // A link keeps its name, since a program may act on it.
  submission.program =
      path.starts_with('/') ? path : real_path(parent_folder(path)) + "/" + base_name(path);
  submission.operands[0] = submission.program;
  add("wrap", "exec " + shell_line(std::exchange(submission.operands, {})));
}

Status read_script(Purpose purpose, Settings& flags, Submission& submission) {
  const Strings& operands = submission.operands;
  if (find_setting(flags, "wrap") != nullptr) {
    if (operands.empty()) return {};
    return bad_input("--wrap takes the place of a script",
                     "Give one or the other, and quote the whole command.");
  }
  submission.script_from_stdin = operands.empty()
                                     ? purpose == Purpose::kSubmit
                                     : operands[0] == "-" || operands[0] == "/dev/stdin";
  if (submission.script_from_stdin) {
    if (isatty(STDIN_FILENO) != 0)
      return bad_input("there is no script", "Give its path, or a command with --wrap='...'.");
    submission.script = HETQ_TRY(parse_script(
        HETQ_TRY(read_all(STDIN_FILENO, "standard input", kMaxScriptBytes)), "standard input"));
    return {};
  }
  if (operands.empty()) return {};
  std::string path = operands[0];
  if (!path_exists(path) && !path.contains("/") && !find_on_path(path, R_OK).empty())
    path = find_on_path(path, R_OK);
  if (is_elf_file(path)) {
    wrap_program(path, flags, submission);
    return {};
  }
  auto bytes = read_file(path, kMaxScriptBytes);
  if (!bytes && !flags.empty() && !flags.back().known) {
    bytes.error().remedy =
        fmt::format("If that is the value of --{0}, write --{0}={1}.", flags.back().name, path);
  }
  if (!bytes && or_example(path) != path)
    bytes.error().remedy = "hetq's own example is " + or_example(path);
  submission.script = HETQ_TRY(parse_script(HETQ_TRY(std::move(bytes)), operands[0]));
  // sbatch gets the very text that hetq has read, where it could not read that again itself.
  submission.script->cleaned |= !is_regular_file(path);
  return {};
}

/// An unquoted `-C fp64>=20` is a valid request for "fp64", with its output sent to a file "=20".
Status check_not_redirected(const Request& request) {
  const std::string file =
      request.constraint.empty() ? "" : base_name(real_path("/proc/self/fd/1"));
  if (!file.starts_with('=')) return {};
  return bad_input(fmt::format("the shell cut the constraint at >, and made a file named {}", file),
                   fmt::format("Quote it: -C '{}>{}'.", request.constraint, file));
}

std::string opaque_part(const Submission& submission) {
  if (submission.script && !submission.script->foreign_directive.empty() &&
      !submission.has("ignore-pbs")) {
    return fmt::format("the #PBS or #BSUB line at {} (--ignore-pbs skips it)",
                       submission.script->foreign_directive);
  }
  for (const std::string_view option : {"clusters", "cluster", "resources", "jobid"}) {
    if (submission.has(option)) return fmt::format("--{}", option);
  }
  return "";
}

}  // namespace

OptionRules submission_rules(Purpose purpose) {
  OptionRules rules = job_option_rules(slurm_command_for(purpose));
  if (purpose == Purpose::kFit) rules.command_at.reset();
  return rules;
}

Result<Submission> read_submission(Purpose purpose, const Strings& arguments) {
  Submission submission{slurm_command_for(purpose)};
  const bool batch = submission.command == SlurmCommand::kSbatch;
  std::vector<Settings> flags =
      HETQ_TRY(read_flags(arguments, submission_rules(purpose), submission.operands));
  submission.components = flags;
  if (submission.has("help") || submission.has("usage") || submission.has("version"))
    return submission;

  if (batch) HETQ_TRY(read_script(purpose, flags.front(), submission));
  if (purpose == Purpose::kRun && submission.operands.empty()) {
    return bad_input("there is no command to run",
                     "Give one after the options, or use `hetq shell`.");
  }
  if (!batch && submission.operands.empty())
    submission.operands = {env_value("SHELL").empty() ? "/bin/sh" : env_value("SHELL")};
  if (purpose == Purpose::kShell && isatty(STDIN_FILENO) != 0)
    flags.front().push_back({.name = "pty", .words = {"--pty"}});
  submission.components =
      submission.script ? submission.script->components : std::vector<Settings>();
  submission.components.resize(std::max(submission.components.size(), flags.size()));
  const Settings environment = environment_settings(current_environment(), submission.command);
  for (size_t i = 0; i < submission.components.size(); ++i) {
    Settings& settings = submission.components[i];
    const Settings& own_flags = flags[std::min(i, flags.size() - 1)];
    settings.insert(settings.end(), environment.begin(), environment.end());
    settings.insert(settings.end(), own_flags.begin(), own_flags.end());
    claim_model_options(settings);
    submission.requests.push_back(
        HETQ_TRY(read_request(settings, [](const std::string& path) { return read_file(path); })));
  }
  HETQ_TRY(check_not_redirected(submission.requests.front()));
  submission.opaque = opaque_part(submission);
  return submission;
}

Strings reading_warnings(const Submission& submission) {
  Strings warnings = submission.script ? submission.script->warnings : Strings();
  const Strings& operands = submission.operands;
  for (size_t i = 1; i < operands.size() && submission.script; ++i) {
    const std::string_view flag = cut(operands[i], '=').first;
    if (!flag.starts_with("--") || !is_own_option(flag.substr(2))) continue;
    warnings.push_back(
        fmt::format("{} stands after the script, so it is passed to the script", flag));
  }
  return warnings;
}

Result<Strings> judge_unknown_options(const Submission& submission) {
  Strings names;
  for (const Settings& settings : submission.components) {
    for (const Setting& setting : settings) {
      if (setting.known) continue;
      if (looks_misspelt(setting, submission.command))
        return unknown_option(setting, job_option_rules(submission.command));
      add_unique(names, "--" + setting.name);
    }
  }
  if (names.empty()) return {};
  return Strings{fmt::format("Slurm accepts {} only where the site has added such an option",
                             in_words(names))};
}

Error where_written(Error error, const Submission& submission, size_t component) {
  const auto in_name = [](char c) { return (c >= 'a' && c <= 'z') || c == '-'; };
  if (error.place.starts_with('-') || !std::ranges::all_of(error.place, in_name)) return error;
  const Setting* setting = find_setting(submission.components[component], error.place);
  error.place = setting != nullptr ? setting->place : "";
  return error;
}

bool is_step(const Submission& submission) {
  return submission.command == SlurmCommand::kSrun && !env_value("SLURM_JOB_ID").empty();
}

Result<Query> query_of(const Submission& submission, size_t component, const Cluster& cluster) {
  return query_of(submission, submission.requests[component], component, cluster);
}

Result<Query> query_of(const Submission& submission, const Request& request, size_t component,
                       const Cluster& cluster) {
  Result<Query> query = make_query(request, cluster);
  if (query) return query;
  Error error = where_written(std::move(query.error()), submission, component);
  if (error.place.empty() && submission.script && !submission.operands.empty())
    error.place = submission.operands[0];
  return Failure(std::move(error));
}

}  // namespace hetq
