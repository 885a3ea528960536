#include "cli/overwrite.hpp"

#include <unistd.h>

#include <cstdio>

#include "sys/host.hpp"

namespace hetq {
namespace {

Status show_diff(const GeneratedFile& file, bool to_stdout) {
  const std::string old = path_exists(file.name) ? real_path(file.name) : "/dev/null";
  const CommandOutput diff = HETQ_TRY(
      run_command({{"diff", "-au", "--label", file.name, "--label", file.name + " (new)", old, "-"},
                   current_environment(),
                   file.text}));
  if (diff.status > 1) return engine_failure(std::string(trim(diff.err)), "");
  std::string text;
  for (const std::string_view line : split(trim(diff.out), '\n')) text += printable(line) + "\n";
  to_stdout ? print(text) : say(trim(text));
  return {};
}

bool user_agrees(std::string_view question) {
  if (isatty(STDIN_FILENO) == 0) return false;
  write_all(STDERR_FILENO, fmt::format("{} [y/N] ", question));
  std::array<char, 16> answer{};
  return std::fgets(answer.data(), answer.size(), stdin) != nullptr &&
         contains(Strings{"y", "yes"}, lower(trim(answer.data())));
}

}  // namespace

std::vector<OptionSpec> with_output_options(std::vector<OptionSpec> options) {
  options.insert(options.end(),
                 {{"output", 'o', Arity::kRequired}, {"yes", 'y'}, {"dry-run", 'n'}});
  return options;
}

Result<Strings> write_after_diff(const std::vector<GeneratedFile>& files, const Invocation& call) {
  std::vector<std::pair<std::string, std::string_view>> changed;
  Strings paths;
  int64_t overwritten = 0;
  for (const GeneratedFile& file : files) {
    const bool exists = path_exists(file.name);
    if (exists && !is_regular_file(file.name))
      return at(file.name, bad_input("it is not a file", "Name a file, or leave -o out."));
    if (exists && HETQ_TRY(read_file(file.name)) == file.text) continue;
    if (exists || call.has("dry-run")) HETQ_TRY(show_diff(file, !call.has("json")));
    overwritten += static_cast<int>(exists);
    changed.emplace_back(file.name, file.text);
    paths.push_back(file.name);
  }
  if (call.has("dry-run") && !changed.empty())
    return answer_no(counted(std::ssize(changed), "file") + " would change", "");
  if (overwritten > 0 && !call.has("yes") &&
      !user_agrees(fmt::format("Overwrite {}?", counted(overwritten, "file"))))
    return answer_no("nothing was written", "Add --yes to make these changes.");
  HETQ_TRY(publish_files(changed));
  say(paths.empty() ? "hetq: nothing has changed" : "hetq: wrote " + join(paths, ", "));
  return paths;
}

}  // namespace hetq
