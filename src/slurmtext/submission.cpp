#include "slurmtext/submission.hpp"

#include <fmt/format.h>

#include "slurmtext/request_text.hpp"

namespace hetq {

std::string Submission::job_name() const {
  if (std::string name = value_of(settings(), "job-name"); !name.empty()) return name;
  return default_name();
}

std::string Submission::default_name() const {
  if (command == SlurmCommand::kSalloc) return "interactive";
  if (!operands.empty()) return operands[0].substr(operands[0].rfind('/') + 1);
  return has("wrap") ? "wrap" : "sbatch";
}

Submission with_piped_script(Submission submission) {
  if (submission.script) submission.script->cleaned = true;
  return submission;
}

Strings slurm_command(const Submission& submission, const Request& request) {
  const Strings changes = changed_flags(submission.requests.front(), request);
  const auto replaced = [&](const Setting& setting) {
    const std::string name = setting.name == "nodefile" ? "nodelist" : setting.name;
    return std::ranges::any_of(changes,
                               [&](auto& flag) { return cut(flag, '=').first.substr(2) == name; });
  };
  Strings argv = {std::string(command_name(submission.command))};
  const bool components_in_script = submission.script && submission.script->components.size() > 1;
  for (const Settings& settings : submission.components) {
    if (&settings != submission.components.data()) {
      if (components_in_script) break;  // The same flags then apply to all of them.
      argv.emplace_back(":");
    }
    for (const Setting& setting : settings) {
      const bool counts_from_script =
          setting.source == Source::kHetqLine && find_setting(settings, setting.name) == &setting;
      if (setting.source != Source::kFlag && !counts_from_script) continue;
      if (is_own_option(setting.name) || replaced(setting)) continue;
      argv.insert(argv.end(), setting.words.begin(), setting.words.end());
    }
  }
  for (const std::string& flag : changes) {
    // An empty value only serves to override the script or the environment.
    const std::string_view name = cut(flag, '=').first.substr(2);
    const bool set_elsewhere =
        std::ranges::any_of(submission.settings(), [&](const Setting& setting) {
          return setting.name == name &&
                 (setting.source == Source::kScript || setting.source == Source::kEnvironment);
        });
    if (!flag.ends_with('=') || set_elsewhere) argv.push_back(flag);
  }
  Strings operands = submission.operands;
  if (submission.pipes_script() && !operands.empty()) {
    if (!submission.has("job-name")) argv.push_back("--job-name=" + submission.default_name());
    operands[0] = "/dev/stdin";
  }
  if (!operands.empty() && operands[0].starts_with('-')) argv.emplace_back("--");
  argv.insert(argv.end(), operands.begin(), operands.end());
  return argv;
}

std::string slurm_command_line(const Submission& submission, const Request& request) {
  std::string line = shell_line(slurm_command(submission, request));
  if (!submission.pipes_script() || submission.script_from_stdin) return line;
  return fmt::format(R"(sed '1s/^\xEF\xBB\xBF//; s/\r$//' < {} | {})",
                     shell_quote(submission.operands[0]), line);
}

}  // namespace hetq
