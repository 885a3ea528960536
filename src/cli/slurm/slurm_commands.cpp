#include "cli/slurm/slurm_commands.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "app/target.hpp"
#include "cli/console.hpp"
#include "cli/help.hpp"
#include "cli/slurm/command.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace slurm {
namespace {

constexpr auto kLaunchers =
    std::array{SlurmCommand::kSbatch, SlurmCommand::kSrun, SlurmCommand::kSalloc};

std::vector<Command> other_commands() {
  return {squeue(), sinfo(), scontrol(), scancel(), sacct(), sacctmgr(), sshare(), noderes()};
}

Result<int> run(Command command, const Strings& words, const Client& client) {
  const bool has_h =
      std::ranges::any_of(command.options, [](auto& spec) { return spec.letter == 'h'; });
  command.options.insert(command.options.end(),
                         {{"help", has_h ? '\0' : 'h'}, {"usage"}, {"version", 'V'}});
  ParsedOptions parsed = HETQ_TRY(parse_options(as_words(words), {command.options}));
  if (print_about(parsed.settings, command.usage, command.options)) return 0;
  Arguments arguments{{}, command.name};
  for (const std::string& option : command.from_environment) {
    const std::string value = env_value(upper(fmt::format("{}_{}", command.name, option)).c_str());
    if (!value.empty()) arguments.settings.push_back({option, value});
  }
  std::ranges::move(parsed.settings, std::back_inserter(arguments.settings));
  for (Word& word : parsed.operands) arguments.operands.push_back(std::move(word.text));
  return command.run(arguments, client);
}

int exit_status(std::string_view name, const Result<int>& result) {
  if (result) return *result;
  const Error& error = result.error();
  say(fmt::format("{}: error: {}", name,
                  isatty(STDERR_FILENO) != 0
                      ? describe(error)
                      : describe({error.kind, error.cause, "", error.place})));
  return 1;
}

}  // namespace

bool Arguments::admits(std::string_view option, std::string_view item) const {
  const Setting* setting = find_setting(settings, option);
  return setting == nullptr || contains(split(setting->value, ','), item);
}

bool print_about(const Settings& settings, std::string_view usage,
                 const std::vector<OptionSpec>& options) {
  if (find_setting(settings, "version") != nullptr) {
    print(fmt::format("slurm {} ({})\n", kVersion, version_text()));
    return true;
  }
  if (find_setting(settings, "help") == nullptr && find_setting(settings, "usage") == nullptr)
    return false;
  std::string text = fmt::format(
      "Usage: {}\n\nThis is hetq, which answers to this name. It takes these options:\n", usage);
  for (const OptionSpec& spec : options) {
    text += fmt::format("  {}--{}{}\n",
                        spec.letter != 0 ? fmt::format("-{}, ", spec.letter) : "    ", spec.name,
                        std::array{"", "=VALUE", "[=VALUE]"}[static_cast<size_t>(spec.arity)]);
  }
  print(text);
  return true;
}

std::string time_text(std::optional<Time> time, std::string_view otherwise) {
  static const std::string format = env_value("SLURM_TIME_FORMAT");
  if (!time) return std::string(otherwise);
  return format_time(*time, format.contains("%") ? format.c_str() : "%FT%T");
}

std::string date_line() { return format_time(clock_now(), "%a %b %d %T %Y\n"); }

std::string or_null(const std::string& text) { return text.empty() ? "(null)" : text; }

Result<std::vector<JobId>> job_ids(const std::string& list) {
  std::vector<JobId> ids;
  for (const std::string& item : split_list(list)) {
    const auto id = JobId::parse(cut(item, '.').first);
    if (!id) return bad_input("Invalid job id " + item, "");
    ids.push_back(*id);
  }
  return ids;
}

Strings user_names(const std::string& list) {
  Strings names = split_list(list);
  for (std::string& name : names) {
    if (const auto uid = to_integer(name)) name = user_name(static_cast<uid_t>(*uid));
  }
  return names;
}

}  // namespace slurm

Strings slurm_command_names() {
  Strings names;
  for (const SlurmCommand command : slurm::kLaunchers) names.emplace_back(command_name(command));
  for (const slurm::Command& command : slurm::other_commands()) names.emplace_back(command.name);
  return names;
}

std::optional<int> run_slurm_command(std::string_view name, const Strings& arguments) {
  if (name == "hetq") return std::nullopt;
  const Client client(local_site_path({}));
  for (const SlurmCommand command : slurm::kLaunchers) {
    if (name == command_name(command))
      return slurm::exit_status(name, slurm::launch(command, arguments, client));
  }
  for (slurm::Command& command : slurm::other_commands()) {
    if (name == command.name)
      return slurm::exit_status(name, slurm::run(std::move(command), arguments, client));
  }
  return std::nullopt;
}

}  // namespace hetq
