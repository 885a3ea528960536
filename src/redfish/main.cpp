// hetq-redfish: the fabric command for DMTF Redfish composition.
#include <unistd.h>

#include "redfish/composition.hpp"
#include "slurmtext/options.hpp"
#include "sys/file.hpp"

namespace hetq::redfish {
namespace {

Result<std::string> run(const Strings& arguments) {
  using enum Arity;
  const OptionRules rules{{{"url", 0, kRequired},
                           {"credentials", 0, kRequired},
                           {"ca-file", 0, kRequired},
                           {"zone", 0, kRequired}},
                          true};
  const ParsedOptions parsed = HETQ_TRY(parse_options(as_words(arguments), rules));
  const auto option = [&](std::string_view name) { return value_of(parsed.settings, name); };
  const std::vector<Word>& words = parsed.operands;
  const std::string verb = words.empty() ? "" : words[0].text;
  if (!option("url").starts_with("https://") || words.size() != (verb == "list" ? 1 : 3) ||
      !contains(Strings{"list", "attach", "detach"}, verb)) {
    return bad_input(
        "usage: hetq-redfish --url=https://HOST --credentials=FILE [--ca-file=FILE] [--zone=URI] "
        "COMMAND",
        "The commands are list, attach GPU HOST, and detach GPU HOST.");
  }
  Service service =
      HETQ_TRY(Service::open(option("url"), option("credentials"), option("ca-file")));
  if (verb == "list") return list_gpus(service, option("zone"));
  HETQ_TRY(set_attached(service, words[1].text, words[2].text, verb == "attach"));
  return "";
}

}  // namespace
}  // namespace hetq::redfish

int main(int count, char** words) {
  using namespace hetq;
  Result<std::string> output;
  try {
    output = redfish::run({words + 1, words + count});
  } catch (const std::exception& error) {
    output = engine_failure(error.what(), "");
  }
  if (output) return write_all(STDOUT_FILENO, *output) ? 0 : static_cast<int>(ErrorKind::kEngine);
  write_all(STDERR_FILENO, describe(output.error()) + "\n");
  return static_cast<int>(output.error().kind);
}
