#include "cli/commands.hpp"

#include <fmt/format.h>

#include "app/json.hpp"
#include "app/read_submission.hpp"
#include "cli/completion.hpp"
#include "cli/compose_command.hpp"
#include "cli/console.hpp"
#include "cli/engine_commands.hpp"
#include "cli/forecast_commands.hpp"
#include "cli/help.hpp"
#include "cli/invocation.hpp"
#include "cli/job_commands.hpp"
#include "cli/job_views.hpp"
#include "cli/man_pages.hpp"
#include "cli/manage_commands.hpp"
#include "cli/node_view.hpp"
#include "cli/site_commands.hpp"
#include "cli/toolchain_command.hpp"
#include "cli/views.hpp"
#include "model/hostlist.hpp"
#include "site/builtin_catalogue.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/request_text.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

using enum Arity;

Result<int> show_hardware(const Invocation& call, bool gpus) {
  Request filter = HETQ_TRY(read_request(call.settings, {}));
  if (gpus) HETQ_TRY(no_operands(call));
  filter.nodelist = HETQ_TRY(expand_hosts(join(call.operands, ",")));
  int status = 0;
  const auto surveys = HETQ_TRY(ask_each<Survey>(call.settings, status, [&](Target& target) {
    return survey(*target.engine, target.name, filter, gpus ? Detail::kAccess : Detail::kHardware);
  }));
  for (const Survey& each : surveys) {
    warn(each.cluster.warnings);
    if (call.has("json")) continue;
    print_section(
        surveys.size(), each.cluster.name,
        (gpus ? gpus_view : (each.in_full ? node_view : nodes_view))(each, current_screen()));
  }
  if (call.has("json")) print((gpus ? gpus_json : nodes_json)(surveys));
  return status;
}

Result<int> gpus_command(const Invocation& call) {
  if (!call.has("catalogue")) return show_hardware(call, true);
  // A target may extend the catalogue, but listing it needs none.
  const auto catalogue =
      call.has("on")
          ? HETQ_TRY(HETQ_TRY(open_one_target(call.settings)).engine->cluster(Detail::kHardware))
                .catalogue
          : builtin_catalogue();
  print(call.has("json") ? catalogue_json(*catalogue)
                         : catalogue_view(*catalogue, current_screen()));
  return 0;
}

Result<int> nodes_command(const Invocation& call) { return show_hardware(call, false); }

Result<int> jobs_command(const Invocation& call) {
  JobFilter filter{
      HETQ_TRY(job_ids(call.operands)), call.value("user"),
      call.has("all") ? std::optional(clock_now() - std::chrono::days(7)) : std::nullopt};
  int status = 0;
  const auto clusters = HETQ_TRY(ask_each<JobList>(call.settings, status, [&](Target& target) {
    if (call.has("me")) filter.user = target.engine->user();
    Result<JobList> list = list_with_forecasts(*target.engine, filter, call.value("speeds"));
    if (list) list->cluster = target.name;
    return list;
  }));
  std::vector<Job> all;
  for (const JobList& each : clusters) {
    if (!filter.ids.empty()) all.insert(all.end(), each.jobs.begin(), each.jobs.end());
    if (call.has("json") || (each.jobs.empty() && !filter.ids.empty())) continue;
    print_section(clusters.size(), each.cluster,
                  jobs_view(each, call.has("tasks"), current_screen()));
    if (!each.basis.empty()) say("hetq: forecasts: " + each.basis);
  }
  if (call.has("json")) print(jobs_json(clusters));
  HETQ_TRY(check_found(filter.ids, all));
  return status;
}

Result<int> logs_command(const Invocation& call) {
  const std::vector<JobId> ids = HETQ_TRY(job_ids(call.operands));
  if (ids.size() != 1) return bad_input("logs takes one job id", "`hetq jobs` lists them.");
  LogOptions options{call.has("error"), call.has("follow")};
  if (call.has("lines")) {
    const auto lines = to_integer(value_of(call.settings, "lines"));
    if (!lines || *lines < 0)
      return bad_input("-n takes a number of lines", "Write it like -n 20.");
    options.last_lines = *lines;
  }
  std::string text;
  const std::string path = HETQ_TRY(read_log(
      *HETQ_TRY(open_one_target(call.settings)).engine, ids[0], options,
      [&](std::string_view piece) { call.has("json") ? void(text += piece) : print(piece); }));
  if (call.has("json")) print(object_json({{"id", ids[0].text()}, {"path", path}, {"text", text}}));
  return 0;
}

Result<int> cancel_command(const Invocation& call) {
  const std::vector<JobId> ids = HETQ_TRY(job_ids(call.operands));
  if (ids.empty()) return bad_input("cancel takes job ids", "`hetq jobs` lists them.");
  std::optional<int> signal;
  if (call.has("signal")) signal = HETQ_TRY(parse_signal(value_of(call.settings, "signal")));
  const Cancelled result =
      HETQ_TRY(cancel_jobs(*HETQ_TRY(open_one_target(call.settings)).engine, ids, signal));
  for (const Job& job : result.already_ended)
    say(fmt::format("hetq: job {} has already ended ({})", job.id.text(), job.state));
  if (call.has("json")) print(cancelled_json(result));
  return 0;
}

struct CommandEntry {
  std::string_view name;
  /// A job's options are Slurm's. Any other command lists its own.
  std::optional<Purpose> purpose;
  std::vector<OptionSpec> options;
  Result<int> (*run)(const Invocation&) = nullptr;
  std::optional<size_t> command_at;  ///< As in OptionRules.
};

const std::vector<CommandEntry>& commands() {
  static const std::vector<CommandEntry> all = {
      {"fit", Purpose::kFit},
      {"submit", Purpose::kSubmit},
      {"run", Purpose::kRun},
      {"shell", Purpose::kShell},
      {"gpus",
       {},
       {{"constraint", 'C', kRequired},
        {"partition", 'p', kRequired},
        {"account", 'A', kRequired},
        {"catalogue"}},
       gpus_command},
      {"nodes", {}, {{"constraint", 'C', kRequired}, {"partition", 'p', kRequired}}, nodes_command},
      {"jobs",
       {},
       {{"me"}, {"user", 'u', kRequired}, {"all", 'a'}, {"tasks"}, {"speeds", 0, kRequired}},
       jobs_command},
      {"toolchain", {}, {{"shell"}}, toolchain_command},
      {"why", {}, {{"speeds", 0, kRequired}}, why_command},
      {"simulate",
       {},
       {{"speeds", 0, kRequired},
        {"choose", 0, kRequired},
        {"add", 0, kRequired},
        {"html", 0, kRequired},
        {"backtest"}},
       simulate_command},
      {"logs", {}, {{"follow", 'f'}, {"lines", 'n', kRequired}, {"error", 'e'}}, logs_command},
      {"cancel", {}, {{"signal", 's', kRequired}}, cancel_command},
      {"update", {}, update_options(), update_command},
      {"retry", {}, {{"failed"}}, retry_command},
      {"usage", {}, {{"me"}, {"user", 'u', kRequired}, {"since", 'S', kRequired}}, usage_command},
      {"drain", {}, {{"gpu", 'G', kRequired}, {"reason", 'r', kRequired}}, drain_command},
      {"resume", {}, {{"gpu", 'G', kRequired}}, resume_command},
      {"reserve", {}, reserve_options(), reserve_command},
      {"compose", {}, {{"apply"}, {"watch"}, {"interval", 0, kRequired}}, compose_command},
      {"serve",
       {},
       {{"listen", 0, kRequired},
        {"interval", 0, kRequired},
        {"host-name", 0, kRequired},
        {"models", 0, kRequired},
        {"show-names"}},
       serve_command},
      {"rehearse", {}, {{"accounts", 'A', kRequired}, {"quiet", 'Q'}}, rehearse_command, 1},
      {"discover", {}, with_output_options({{"save", 0, kRequired}}), discover_command},
      {"snapshot",
       {},
       {{"output", 'o', kRequired}, {"anonymise"}, {"anonymize", 0, kNone, true}},
       snapshot_command},
      {"site import", {}, with_output_options({}), site_import_command},
      {"site check", {}, {{"hardware", 0, kRequired}}, site_check_command},
      {"site slurm-conf", {}, with_output_options({}), site_slurm_conf_command},
      {"site docs", {}, with_output_options({{"sphinx"}}), site_docs_command},
      {"slurm-path", {}, {}, slurm_path_command},
      {"daemon", {}, daemon_options(), daemon_command},
  };
  return all;
}

Result<int> printed(const std::string& text) {
  print(text);
  return 0;
}

Result<int> run_entry(const CommandEntry& command, const Strings& arguments) {
  if (!command.purpose) {
    const Invocation call = HETQ_TRY(invocation(arguments, options_of_command(command.name)));
    return call.has("help") ? printed(command_help(command.name)) : command.run(call);
  }
  const Submission submission = HETQ_TRY(read_submission(*command.purpose, arguments));
  if (submission.has("version")) return printed(version_text() + "\n");
  if (submission.requests.empty()) return printed(command_help(command.name));
  return job_command(*command.purpose, submission, arguments);
}

}  // namespace

Strings command_names() {
  Strings names;
  for (const CommandEntry& command : commands()) names.emplace_back(command.name);
  return names;
}

OptionRules options_of_command(std::string_view name) {
  const auto command = std::ranges::find(commands(), name, &CommandEntry::name);
  if (command == commands().end()) return {general_options()};
  if (!command->purpose) return {general_options(command->options), command->command_at};
  return submission_rules(*command->purpose);
}

Result<int> dispatch(Strings arguments) {
  // These two are for the shells' scripts and for the build.
  if (!arguments.empty() && arguments[0] == "complete")
    return complete_command({arguments.begin() + 1, arguments.end()});
  if (arguments.size() == 2 && arguments[0] == "write-man-pages")
    return write_man_pages(arguments[1]).transform([] { return 0; });
  const OptionRules general{general_options({{"version", 'V'}}), 0};
  const ParsedOptions parsed = HETQ_TRY(parse_options(as_words(arguments), general));
  if (find_setting(parsed.settings, "version") != nullptr) return printed(version_text() + "\n");
  if (parsed.operands.empty()) return printed(general_help());
  const bool help = parsed.operands.front().text == "help";
  if (help && parsed.operands.size() == 1) return printed(general_help());
  size_t next = help ? 1 : 0;
  std::string name = parsed.operands[next++].text;
  if (name == "site") {
    const bool names_one =
        next < parsed.operands.size() && !parsed.operands[next].text.starts_with('-');
    if (!names_one) return printed(command_help(name));
    name += " " + parsed.operands[next++].text;
  }
  // What stands before the command counts as if it came first after it.
  arguments.clear();
  for (const Setting& setting : parsed.settings) {
    arguments.push_back(setting.name == "on" || setting.name == "site"
                            ? fmt::format("--{}={}", setting.name, setting.value)
                            : "--" + setting.name);
  }
  for (; next < parsed.operands.size(); ++next) arguments.push_back(parsed.operands[next].text);
  if (help) arguments = {"--help"};
  const auto command = std::ranges::find(commands(), name, &CommandEntry::name);
  if (command != commands().end()) return run_entry(*command, arguments);
  const Strings names = command_names();
  return bad_input(fmt::format("'{}' is not a command", name),
                   suggest(name, names, listing("commands", names)));
}

}  // namespace hetq
