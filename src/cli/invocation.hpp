// A command that is not a job: its options, and asking each of its targets.
#pragma once

#include <fmt/format.h>

#include "app/target.hpp"
#include "cli/console.hpp"

namespace hetq {

struct Invocation {
  Settings settings;
  Strings operands;

  [[nodiscard]] bool has(std::string_view option) const {
    return find_setting(settings, option) != nullptr;
  }
  [[nodiscard]] std::string value(std::string_view option) const {
    return value_of(settings, option);
  }
};

/// `specs`, and what every command takes: --on, --site, --json and --help.
std::vector<OptionSpec> general_options(std::vector<OptionSpec> specs = {});

Result<Invocation> invocation(const Strings& arguments, const OptionRules& rules);

Status no_operands(const Invocation& call);
Result<std::vector<JobId>> job_ids(const Strings& operands);

/// Asks each target. One that fails is reported and the rest are still shown, unless it is alone.
template <typename Answer, typename Ask>
Result<std::vector<Answer>> ask_each(const Settings& settings, int& status, Ask ask) {
  std::vector<Target> targets = HETQ_TRY(open_targets(settings));
  std::vector<Answer> answers;
  for (Target& target : targets) {
    Result<Answer> answer = ask(target);
    if (answer) {
      answers.push_back(std::move(*answer));
      continue;
    }
    if (targets.size() == 1) return Failure(answer.error());
    say(fmt::format("hetq: {}: {}", target.name, describe(answer.error())));
    status = std::max(status, static_cast<int>(answer.error().kind));
  }
  return answers;
}

/// With a title, if there are several sections.
void print_section(size_t sections, const std::string& title, const std::string& text);

}  // namespace hetq
