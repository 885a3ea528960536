// sbatch, srun and salloc.
#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "app/read_submission.hpp"
#include "app/submit.hpp"
#include "cli/console.hpp"
#include "cli/slurm/command.hpp"
#include "engine/local/client/job_options.hpp"
#include "engine/local/client/submit.hpp"
#include "slurmtext/control_text.hpp"
#include "sys/host.hpp"

namespace hetq::slurm {
namespace {

constexpr int kBadOption = 255;

/// What Slurm says, by the place that the engine gives its refusal.
constexpr auto kRefusals = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"", "Requested node configuration is not available"},
    {"account", "Invalid account or account/partition combination specified"},
    {"array", "Invalid job array specification"},
    {"constraint", "Invalid feature specification"},
    {"prefer", "Invalid preferred feature specification"},
    {"cpus-per-task", "More processors requested than permitted"},
    {"dependency", "Job dependency problem"},
    {"exclude", "Invalid node name specified"},
    {"nodelist", "Invalid node name specified"},
    {"immediate", "Requested nodes are busy"},
    {"limit",
     "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"},
    {"nice", "Invalid --nice value"},
    {"no-partition", "No partition specified or system default partition"},
    {"nodes", "Node count specification invalid"},
    {"partition", "Invalid partition name specified"},
    {"reservation", "Requested reservation is invalid"},
    {"reservation-access", "Access denied to requested reservation"},
    {"time", "Requested time limit is invalid (missing or exceeds some limit)"},
});

/// Slurm's own words, which programs look for. At a terminal, hetq's reasons come first.
Result<int> refuse(Error error, const Submission& submission, const Client& client) {
  const std::string_view name = command_name(submission.command);
  if (error.place == "--dependency" || error.place == "-d") error.place = "dependency";
  const auto* known =
      std::ranges::find(kRefusals, error.place, [](auto& each) { return each.first; });
  if (known == kRefusals.end() || error.kind == ErrorKind::kEngine ||
      (error.place.empty() && error.kind != ErrorKind::kNo))
    return Failure(where_written(std::move(error), submission));
  const bool at_terminal = isatty(STDERR_FILENO) != 0;
  const auto local = at_terminal || error.place.empty() ? client.describe() : Failure(error);
  const Error reason = local ? explain_refusal(error, submission, local->cluster) : error;
  // A site with composable pools has the submit hook, which gives the reason too.
  if (at_terminal || reason.cause.contains("; pool ")) {
    say(fmt::format("{}: {}", name, describe(reason)));
  } else if (error.place == "partition") {
    say(fmt::format("{}: error: invalid partition specified: {}", name,
                    join(submission.requests.front().partitions, ",")));
  }
  const auto lead = std::array{"Batch job submission failed", "Unable to allocate resources",
                               "Job submit/allocate failed"};
  return bad_input(
      fmt::format("{}: {}", lead[static_cast<size_t>(submission.command)], known->second), "");
}

Result<int> test_only(const Submission& submission, const Client& client) {
  const Reply reply = HETQ_TRY(try_locally(client, submission, Voice::kSlurm, {}));
  const Spec& spec = reply.specs.front();
  const Run& run = reply.jobs.front().run;
  if (!run.started)
    return bad_input("allocation failure: Requested node configuration is not available", "");
  // Slurm takes a job with no time limit to run for a year.
  const Time start = std::min(*run.started, clock_now() + std::chrono::days(365));
  say(fmt::format("{}: Job {} to start at {} using {} processors on nodes {} in partition {}",
                  command_name(submission.command), number_of(spec.family), time_text(start, ""),
                  spec.size.cpus, node_list(run), run.partition));
  return 0;
}

}  // namespace

Result<int> launch(SlurmCommand command, const Strings& arguments, const Client& client) {
  const std::string_view name = command_name(command);
  const auto purpose =
      std::array{Purpose::kSubmit, Purpose::kRun, Purpose::kAllocate}[static_cast<size_t>(command)];

  const auto bad_option = [&](const Error& error) {
    say(fmt::format("{}: error: {}", name, describe(error)));
    return kBadOption;
  };
  OptionRules rules = job_option_rules(command);
  rules.keep_unknown = false;
  if (const auto flags = parse_options(as_words(arguments), rules); !flags)
    return bad_option(flags.error());
  const Result<Submission> read = read_submission(purpose, arguments);
  if (!read && read.error().place.starts_with('-')) return bad_option(read.error());
  if (!read) return Failure(read.error());
  const Submission& submission = *read;
  if (submission.requests.empty()) {
    std::vector<OptionSpec>& options = rules.specs;
    std::erase_if(options, [&](const OptionSpec& spec) {
      return local_use(spec.name, command) == LocalUse::kRefused || is_own_option(spec.name);
    });
    print_about(submission.settings(),
                fmt::format("{} [OPTION]... {} [ARGUMENT]...", name,
                            command == SlurmCommand::kSbatch ? "SCRIPT" : "COMMAND"),
                options);
    return 0;
  }
  for (const Setting& setting : submission.settings()) {
    if (!setting.known) return bad_option(unknown_option(setting, rules).error());
    if (setting.name == "dry-run" || setting.name == "json" ||
        (is_own_option(setting.name) && setting.source == Source::kFlag &&
         !contains(Strings{"site", "choose", "speeds", "share-gpu"}, setting.name)))
      return bad_option(
          bad_input(fmt::format("--{} is an option of hetq's own commands", setting.name), "")
              .error());
  }
  if (!submission.program.empty())
    return bad_input("This does not look like a batch script", "Use --wrap, or `hetq submit`.");
  const auto accepted = [&](const JobId& id, std::string_view /*cluster*/) {
    if (submission.has("parsable")) return print(id.text() + "\n");
    if (!submission.has("quiet")) print(fmt::format("Submitted batch job {}\n", id.text()));
  };
  Result<int> status = submission.has("test-only")
                           ? test_only(submission, client)
                           : submit_locally(client, submission, Voice::kSlurm, {accepted, say});
  return status ? status : refuse(std::move(status.error()), submission, client);
}

}  // namespace hetq::slurm
