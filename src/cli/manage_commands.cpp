#include "cli/manage_commands.hpp"

#include "app/json.hpp"
#include "app/rework.hpp"
#include "cli/job_views.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/update_keys.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace {

using enum Arity;

Result<std::vector<JobId>> some_job_ids(const Invocation& call, std::string_view command) {
  std::vector<JobId> ids = HETQ_TRY(job_ids(call.operands));
  if (ids.empty())
    return bad_input(fmt::format("{} takes job ids", command), "`hetq jobs` lists them.");
  return ids;
}

Result<int> set_service(const Invocation& call, NodeState state) {
  ServiceChange change{HETQ_TRY(expand_hosts(join(call.operands, ","))),
                       split_list(call.value("gpu")), state, call.value("reason")};
  if (call.has("gpu") && change.gpus.empty())
    return bad_input("--gpu is empty", "Give a number, or leave it out for the whole node.");
  if (state != NodeState::kUp && change.reason.empty()) change.reason = "by " + user_name();
  HETQ_TRY(HETQ_TRY(open_one_target(call.settings)).engine->set_service(change));
  if (call.has("json"))
    print(object_json({{"nodes", fold_hosts(change.nodes)},
                       {"state", state == NodeState::kUp ? "up" : "draining"}}));
  return 0;
}

Result<int> list_reservations(const Invocation& call) {
  int status = 0;
  const auto clusters = HETQ_TRY(ask_each<Cluster>(call.settings, status, [](Target& target) {
    return target.engine->cluster(Detail::kAccess);
  }));
  for (const Cluster& each : clusters) {
    if (!call.has("json"))
      print_section(clusters.size(), each.name,
                    reservations_view(each.reservations, current_screen()));
  }
  if (call.has("json")) print(reservations_json(clusters));
  return status;
}

Result<Reservation> reservation_of(const Invocation& call) {
  const Time now = clock_now();
  Reservation reservation{
      .name = call.operands.front(),
      .nodes = HETQ_TRY(expand_hosts(call.value("nodelist"))),
      .start =
          call.has("begin") ? HETQ_TRY(at("--begin", parse_moment(call.value("begin"), now))) : now,
      .users = split_list(call.value("users")),
      .accounts = split_list(call.value("accounts"))};
  const auto gpus = to_integer(call.value("gpus"));
  if (call.has("gpus") && (!gpus || *gpus < 1 || *gpus > INT_MAX))
    return bad_input("--gpus takes a number", "Write it like --gpus 4.");
  reservation.gpus = static_cast<int>(gpus.value_or(0));
  if (call.has("time") == call.has("end"))
    return bad_input("a reservation needs its length or its end", "Give either -t or --end.");
  constexpr Duration kLongest = std::chrono::days(365);
  reservation.end =
      call.has("end")
          ? HETQ_TRY(at("--end", parse_moment(call.value("end"), reservation.start)))
          : reservation.start +
                std::min(kLongest, HETQ_TRY(at("--time", parse_duration(call.value("time")))));
  return reservation;
}

}  // namespace

std::vector<OptionSpec> update_options() {
  std::vector<OptionSpec> specs = job_option_rules(SlurmCommand::kSbatch).specs;
  const Strings changeable = changeable_options();
  std::erase_if(specs, [&](const OptionSpec& spec) { return !contains(changeable, spec.name); });
  specs.insert(specs.end(), {{"hold", 'H'}, {"release"}, {"throttle", 0, kRequired}});
  return specs;
}

Result<int> update_command(const Invocation& call) {
  const std::vector<JobId> ids = HETQ_TRY(some_job_ids(call, "update"));
  Settings changes = call.settings;
  const Strings changeable = changeable_options();
  std::erase_if(changes,
                [&](const Setting& setting) { return !contains(changeable, setting.name); });
  if (call.has("hold") && call.has("release"))
    return bad_input("--hold and --release exclude each other", "Leave one out.");
  if (changes.empty() && !call.has("hold") && !call.has("release"))
    return bad_input("there is nothing to change", "`hetq update --help` lists what can be.");
  const Target target = HETQ_TRY(open_one_target(call.settings));
  if (call.has("hold")) HETQ_TRY(target.engine->hold(ids, true));
  if (!changes.empty()) HETQ_TRY(update_jobs(*target.engine, ids, std::move(changes), {{}, say}));
  if (call.has("release")) HETQ_TRY(target.engine->hold(ids, false));
  if (call.has("json")) print(ids_json("updated", ids));
  return 0;
}

Result<int> retry_command(const Invocation& call) {
  const std::vector<JobId> ids = HETQ_TRY(some_job_ids(call, "retry"));
  const std::vector<JobId> again = HETQ_TRY(
      run_again(*HETQ_TRY(open_one_target(call.settings)).engine, ids, call.has("failed")));
  if (again.empty()) say("hetq: nothing has failed");
  if (call.has("json")) print(ids_json("retried", again));
  for (const JobId& id : call.has("json") ? std::vector<JobId>() : fold_ids(again))
    print(fmt::format("Queued job {} again\n", id.text()));
  return 0;
}

Result<int> usage_command(const Invocation& call) {
  HETQ_TRY(no_operands(call));
  int status = 0;
  const auto reports = HETQ_TRY(
      ask_each<UsageReport>(call.settings, status, [&](Target& target) -> Result<UsageReport> {
        const Time since = HETQ_TRY(
            at("--since", parse_moment(call.has("since") ? call.value("since") : "now-30days",
                                       target.engine->now(), true)));
        return report_usage(target, call.has("me") ? target.engine->user() : call.value("user"),
                            since);
      }));
  for (const UsageReport& each : reports) {
    if (!call.has("json"))
      print_section(reports.size(), each.cluster, usage_view(each, current_screen()));
  }
  if (call.has("json")) print(usage_json(reports));
  return status;
}

Result<int> drain_command(const Invocation& call) {
  return set_service(call, NodeState::kDraining);
}

Result<int> resume_command(const Invocation& call) { return set_service(call, NodeState::kUp); }

std::vector<OptionSpec> reserve_options() {
  return {{"users", 'u', kRequired}, {"accounts", 'A', kRequired},
          {"begin", 'b', kRequired}, {"end", 0, kRequired},
          {"time", 't', kRequired},  {"nodelist", 'w', kRequired},
          {"gpus", 'G', kRequired},  {"delete"}};
}

Result<int> reserve_command(const Invocation& call) {
  const auto defines = [&](const OptionSpec& spec) { return call.has(spec.name); };
  if (call.operands.empty() && std::ranges::none_of(reserve_options(), defines))
    return list_reservations(call);
  if (call.operands.size() != 1)
    return bad_input("a reservation needs one name", "Give it after `hetq reserve`.");
  const Target target = HETQ_TRY(open_one_target(call.settings));
  const std::string& name = call.operands.front();
  HETQ_TRY(call.has("delete") ? target.engine->unreserve(name)
                              : target.engine->reserve(HETQ_TRY(reservation_of(call)), {{}, say}));
  if (call.has("json")) print(object_json({{"name", name}}));
  if (!call.has("json") && !call.has("delete"))
    print(fmt::format("Reserved. Jobs ask for it with --reservation={}\n", name));
  return 0;
}

}  // namespace hetq
