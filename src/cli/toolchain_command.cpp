#include "cli/toolchain_command.hpp"

#include "app/json.hpp"
#include "app/submit.hpp"
#include "model/hostlist.hpp"

namespace hetq {
namespace {

std::string recipe_view(const Recipe& recipe) {
  std::string text =
      printable(in_words(recipe.gpus) + (recipe.arch.empty() ? "" : ", on " + recipe.arch)) + "\n";
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:<9} {}\n", label, printable(value));
  };
  const Compiler none;
  const Compiler& compiler = recipe.compiler != nullptr ? *recipe.compiler : none;
  add("Back end", upper(recipe.backend));
  add("Toolkit", recipe.toolkit);
  add("Build on", recipe.build_on);
  add("Module", compiler.module.empty() ? "" : "module load " + compiler.module);
  add("Compiler", recipe.command + (compiler.version.empty() ? "" : " (" + compiler.version + ")"));
  add("Flags", shell_line(recipe.flags));
  add("CMake", shell_line(recipe.cmake));
  add("Notes", compiler.notes);
  for (const std::string& problem : recipe.problems) add("Problem", problem);
  return text;
}

std::string binary_view(const BinaryReport& report, Screen screen) {
  const Binary& binary = report.binary;
  const Strings targets = binary.code.targets();
  std::string words = fmt::format(
      "{}, {}", binary.arch.empty() ? "an unknown CPU architecture" : binary.arch,
      targets.empty() ? "with no GPU code of its own" : "with GPU code for " + in_words(targets));
  if (binary.is_script) words = "a script, so what it runs is unknown";
  std::vector<std::vector<Cell>> rows;
  for (const BinaryVerdict& each : report.verdicts) {
    const std::array<Cell, 3> answers = {
        {{"yes", Colour::kGood}, {"unknown", Colour::kWarn}, {"no", Colour::kBad}}};
    rows.push_back({answers.at(static_cast<size_t>(each.runs)), each.gpu, each.arch,
                    fold_hosts(each.nodes), each.why});
  }
  return printable(binary.path + ": " + words) + "\n" +
         render_table({{"RUNS"}, {"GPU"}, {"ARCH", 2}, {"NODES"}, {"WHY", 1}}, std::move(rows),
                      screen);
}

Result<int> show_binary(const Invocation& call, const std::string& path, const Cluster& cluster) {
  if (call.operands.size() > 1 || call.has("shell"))
    return bad_input(fmt::format("{} is a file, which is inspected by itself", path),
                     "Name GPUs or nodes for how to build.");
  const BinaryReport report = HETQ_TRY(inspect_binary(path, cluster));
  print(call.has("json") ? binary_json(report) : binary_view(report, current_screen()));
  return report.runs_on.empty() ? static_cast<int>(ErrorKind::kNo) : 0;
}

}  // namespace

Result<int> toolchain_command(const Invocation& call) {
  const Target target = HETQ_TRY(open_one_target(call.settings));
  const Cluster cluster = HETQ_TRY(target.engine->cluster(Detail::kHardware));
  for (const std::string& operand : call.operands) {
    if (const std::string path = binary_path(operand, cluster); !path.empty())
      return show_binary(call, path, cluster);
  }
  const BuildReport report =
      HETQ_TRY(advise_build(call.operands, cluster, submitting_arch(*target.engine)));
  Strings views;
  Strings groups;
  bool all_served = true;
  for (const Recipe& recipe : report.recipes) {
    views.push_back(recipe_view(recipe));
    groups.push_back(in_words(recipe.gpus));
    all_served &=
        !recipe.targets.empty() && (recipe.compiler != nullptr || cluster.compilers.empty());
  }
  if (!call.has("shell")) {
    print(call.has("json") ? build_json(report) : join(views, "\n"));
    for (const std::string& note : report.notes) say("hetq: " + note);
    return all_served ? 0 : static_cast<int>(ErrorKind::kNo);
  }
  if (report.recipes.size() > 1)
    return bad_input("one build cannot serve all these GPUs",
                     "Name one group, or its nodes:\n" + join(groups, "\n"));
  const Recipe& recipe = report.recipes.front();
  if (!all_served)
    return answer_no(join(recipe.problems, " "),
                     recipe.toolkit.empty() ? "" : "It takes " + recipe.toolkit + ".");
  warn(recipe.problems);
  if (!recipe.build_on.empty())
    say(fmt::format("hetq: these lines are for an {} host: {}", recipe.arch, recipe.build_on));
  print(shell_text(recipe));
  return 0;
}

}  // namespace hetq
