// Prints what hetq reads from a script, for tests that compare it with what sbatch says.
//
//   hetq_probe script FILE    each component's options, as "component<TAB>name<TAB>value"
#include <fmt/format.h>

#include "app/read_submission.hpp"
#include "match/shape.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

Status print_script(const std::string& path) {
  const Submission submission = HETQ_TRY(read_submission(Purpose::kSubmit, {path}));
  for (size_t i = 0; i < submission.components.size(); ++i) {
    HETQ_TRY(check_counts(submission.requests[i]));
    for (const Setting& setting : submission.components[i]) {
      if (!setting.known) return unknown_option(setting, job_option_rules(submission.command));
      fmt::print("{}\t{}\t{}\n", i, setting.name, setting.value);
    }
    for (const std::string& flag : request_flags(submission.requests[i])) {
      fmt::print("{}\t{}\t{}\n", i, cut(flag, '=').first, cut(flag, '=').second);
    }
  }
  return {};
}

}  // namespace
}  // namespace hetq

int main(int argc, char** argv) {
  const hetq::Strings words(argv, argv + argc);
  if (words.size() != 3) return 2;
  const hetq::Status done = hetq::print_script(words[2]);
  if (!done) fmt::print(stderr, "{}\n", hetq::describe(done.error()));
  return done ? 0 : 2;
}
