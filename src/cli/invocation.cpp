#include "cli/invocation.hpp"

namespace hetq {

std::vector<OptionSpec> general_options(std::vector<OptionSpec> specs) {
  specs.insert(
      specs.end(),
      {{"on", 0, Arity::kRequired}, {"site", 0, Arity::kRequired}, {"json"}, {"help", 'h'}});
  return specs;
}

Result<Invocation> invocation(const Strings& arguments, const OptionRules& rules) {
  ParsedOptions parsed = HETQ_TRY(parse_options(as_words(arguments), rules));
  Invocation result{std::move(parsed.settings)};
  for (Word& word : parsed.operands) result.operands.push_back(std::move(word.text));
  return result;
}

Status no_operands(const Invocation& call) {
  if (call.operands.empty()) return {};
  return bad_input(fmt::format("'{}' is not an option", call.operands.front()),
                   "--help lists the options.");
}

Result<std::vector<JobId>> job_ids(const Strings& operands) {
  std::vector<JobId> ids;
  for (const std::string& operand : operands) {
    for (const std::string& item : split_list(operand)) ids.push_back(HETQ_TRY(JobId::parse(item)));
  }
  return ids;
}

void print_section(size_t sections, const std::string& title, const std::string& text) {
  print(sections > 1 ? fmt::format("== {}\n{}", printable(title), text) : text);
}

}  // namespace hetq
