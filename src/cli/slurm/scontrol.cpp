#include <fmt/format.h>

#include <array>

#include "cli/console.hpp"
#include "cli/slurm/scontrol_show.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/update_keys.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq::slurm {
namespace {

using Kind = Change::Kind;

/// The KEY=VALUE words of a command, with keys in lower case.
Settings pairs_in(std::span<const std::string> words) {
  Settings pairs;
  for (const std::string& word : words)
    pairs.push_back({lower(cut(word, '=').first), std::string(cut(word, '=').second)});
  return pairs;
}

const Setting* find_key(const Settings& pairs, std::string_view full, size_t least = 3) {
  const auto found = std::ranges::find_if(
      pairs, [&](const Setting& pair) { return abbreviates(pair.name, full, least); });
  return found != pairs.end() ? &*found : nullptr;
}

std::string key_value(const Settings& pairs, std::string_view full, size_t least = 3) {
  const Setting* pair = find_key(pairs, full, least);
  return pair != nullptr ? pair->value : "";
}

int report(const Reply& reply) {
  // In the order of Refusal::Why.
  constexpr auto kWords = std::to_array<std::string_view>(
      {"Invalid job id specified", "Access/permission denied", "Job has already finished",
       "Job is pending execution", "Job is no longer pending execution",
       "Requested operation is presently disabled"});
  for (const Refusal& refusal : reply.refusals) {
    const auto why = static_cast<size_t>(refusal.why);
    say(fmt::format("{} for job {}", why < kWords.size() ? kWords[why] : refusal.error.cause,
                    refusal.id.text()));
  }
  return reply.refusals.empty() ? 0 : 1;
}

Result<int> change(Kind kind, const std::string& list, Strings flags, const Client& client) {
  const std::vector<JobId> ids = HETQ_TRY(job_ids(list));
  if (ids.empty()) return bad_input("no job is named", "");
  return report(HETQ_TRY(client.call(
      {.operation = Operation::kChange, .change = Change{kind, ids, {}, std::move(flags)}})));
}

/// For "TimeLimit=+10" and "TimeLimit-=10".
Result<std::string> shifted_limit(const std::string& id, char sign, std::string_view length,
                                  const Client& client) {
  const std::vector<ListedJob> jobs = HETQ_TRY(client.list({HETQ_TRY(job_ids(id))}));
  const Duration limit = jobs.empty() ? kForever : *jobs.front().job().time_limit;
  const Duration shifted = limit + HETQ_TRY(parse_duration(length)) * (sign == '-' ? -1 : 1);
  if (shifted <= Duration(0))
    return bad_input("Job time limit decrement larger than current limit", "");
  return duration_flag(limit >= kForever ? limit : shifted);
}

Result<int> update_job(const Settings& pairs, const std::string& id, const Client& client) {
  Strings flags;
  for (Setting pair : pairs) {
    if (abbreviates(pair.name, "jobid", 3)) continue;
    if (pair.name.ends_with('+') || pair.name.ends_with('-')) {
      pair.value.insert(pair.value.begin(), pair.name.back());
      pair.name.pop_back();
    }
    std::string flag = update_flag(pair.name, pair.value);
    if (flag.empty())
      return bad_input(
          fmt::format("Update of this parameter is not supported: {}={}", pair.name, pair.value),
          "");
    if (flag.starts_with("--time=+") || (flag.starts_with("--time=-") && pair.value != "-1"))
      flag = "--time=" + HETQ_TRY(shifted_limit(id, pair.value[0], pair.value.substr(1), client));
    if (flag.starts_with("--begin="))
      flag = fmt::format(
          "--begin={}", HETQ_TRY(parse_moment(pair.value, clock_now())).time_since_epoch().count());
    flags.push_back(std::move(flag));
  }
  return change(Kind::kUpdate, id, std::move(flags), client);
}

Result<int> update_node(const Settings& pairs, const Client& client) {
  ServiceChange service{HETQ_TRY(expand_hosts(key_value(pairs, "nodename"))),
                        {},
                        NodeState::kUp,
                        key_value(pairs, "reason")};
  const std::string state = lower(key_value(pairs, "state"));
  if (state == "drain") service.state = NodeState::kDraining;
  if (state == "down") service.state = NodeState::kDown;
  if (service.state == NodeState::kUp && state != "resume" && state != "idle" && state != "undrain")
    return bad_input(
        "a node's State can be set to DRAIN, DOWN or RESUME, and nothing else can change", "");
  if (service.state != NodeState::kUp && service.reason.empty())
    return bad_input("You must specify a reason when DOWNING or DRAINING a node", "");
  HETQ_TRY(client.call({.operation = Operation::kSetService, .service = service}));
  return 0;
}

Result<int> create_reservation(const Settings& pairs, const Client& client) {
  const Time now = clock_now();
  Reservation reservation{.name = value_of(pairs, "reservationname") +
                                  value_of(pairs, "reservation") + value_of(pairs, "name"),
                          .nodes = HETQ_TRY(expand_hosts(key_value(pairs, "nodes", 4))),
                          .start = HETQ_TRY(parse_moment(key_value(pairs, "starttime"), now)),
                          .users = split_list(key_value(pairs, "users")),
                          .accounts = split_list(key_value(pairs, "accounts"))};
  for (const Setting& pair : pairs) {
    const Strings known = {"reservationname", "name",  "nodes",    "starttime", "endtime",
                           "duration",        "users", "accounts", "flags"};
    if (std::ranges::none_of(known, [&](auto& key) { return abbreviates(pair.name, key, 3); }))
      return bad_input(
          fmt::format("the local engine cannot honour {}= in a reservation", pair.name),
          "`hetq reserve --gpus` holds a part of a node.");
  }
  reservation.end =
      find_key(pairs, "endtime") != nullptr
          ? HETQ_TRY(parse_moment(key_value(pairs, "endtime"), now))
          : reservation.start +
                std::min<Duration>(HETQ_TRY(parse_duration(key_value(pairs, "duration"))),
                                   std::chrono::days(365));
  if (reservation.name.empty())
    reservation.name = fmt::format("{}_{}", user_name(), random_word().substr(0, 4));
  HETQ_TRY(client.call({.operation = Operation::kReserve, .reservation = reservation}));
  print(fmt::format("Reservation created: {}\n", reservation.name));
  return 0;
}

Result<int> write_script(const Strings& words, const Client& client) {
  if (words.size() < 3 || !abbreviates(words[1], "batch_script"))
    return bad_input("write takes batch_script JOB [FILE]", "");
  const Reply reply = HETQ_TRY(client.call(
      {.operation = Operation::kReadLaunch, .selection = {HETQ_TRY(job_ids(words[2]))}}));
  if (!reply.launch) return report(reply);
  const std::string path = words.size() > 3 ? words[3] : fmt::format("slurm-{}.sh", words[2]);
  if (path != "-") HETQ_TRY(replace_file(path, reply.launch->script, 0666));
  print(path == "-" ? reply.launch->script
                    : fmt::format("batch script for job {} written to {}\n", words[2], path));
  return 0;
}

Result<int> run_scontrol(const Arguments& arguments, const Client& client) {
  const Strings& words = arguments.operands;
  if (words.empty()) return bad_input("no command is given", "--help lists them.");
  const std::string& verb = words.front();
  const Settings pairs = pairs_in(std::span(words).subspan(1));
  Strings values;
  for (size_t i = 1; i < words.size(); ++i)
    values.emplace_back(words[i].substr(words[i].find('=') + 1));
  std::erase_if(values, [](const std::string& value) {
    return lower(value) == "job" || lower(value) == "jobid";
  });
  if (abbreviates(verb, "show", 3) && words.size() > 1) {
    const bool named = words.size() > 2 || words[1].contains("=");
    return show(pairs[0].name,
                named ? std::optional(words.size() > 2 ? words[2] : pairs[0].value) : std::nullopt,
                arguments, client);
  }
  for (const auto& [name, kind] : {std::pair("hold", Kind::kHold),
                                   {"uhold", Kind::kHold},
                                   {"release", Kind::kRelease},
                                   {"requeue", Kind::kRequeue},
                                   {"requeuehold", Kind::kRequeueHeld}}) {
    if (lower(verb) == name) return change(kind, join(values, ","), {}, client);
  }
  if (abbreviates(verb, "update") && find_key(pairs, "jobid") != nullptr) {
    const std::string id = key_value(pairs, "jobid");
    // "update job 12 KEY=VALUE" is allowed too.
    return id.empty() && pairs.size() > 1
               ? update_job({pairs.begin() + 2, pairs.end()}, pairs[1].name, client)
               : update_job(pairs, id, client);
  }
  if (abbreviates(verb, "update") && find_key(pairs, "nodename") != nullptr)
    return update_node(pairs, client);
  if (abbreviates(verb, "create", 2) && find_key(pairs, "reservationname") != nullptr)
    return create_reservation(pairs, client);
  if (abbreviates(verb, "delete", 3) && find_key(pairs, "reservationname") != nullptr)
    return client
        .call({.operation = Operation::kUnreserve, .reservation = Reservation{values.back()}})
        .transform([](auto&&) { return 0; });
  if (abbreviates(verb, "write", 2)) return write_script(words, client);
  if (abbreviates(verb, "version", 4)) return print_about({{"version"}}, "", {}) ? 0 : 1;
  if (abbreviates(verb, "ping", 3)) {
    const bool up =
        client.call({.operation = Operation::kList, .selection = {{JobId("0")}}}).has_value();
    print(fmt::format("Slurmctld(primary) at {} is {}\n", host_name(), up ? "UP" : "DOWN"));
    return up ? 0 : 1;
  }
  say("invalid keyword: " + verb);
  return 1;
}

}  // namespace

Command scontrol() {
  return {"scontrol",
          "scontrol [OPTION]... COMMAND\n\n"
          "  show job|node|partition|reservation|config|hostnames|hostlist [NAME]\n"
          "  hold|release|requeue|requeuehold JOBS\n"
          "  update JobId=JOBS KEY=VALUE...\n"
          "  update NodeName=NODES State=DRAIN|DOWN|RESUME Reason=TEXT\n"
          "  create reservation KEY=VALUE...; delete ReservationName=NAME\n"
          "  write batch_script JOB [FILE]; ping; version",
          {{"all", 'a'},
           {"clusters", 'M', Arity::kRequired},
           {"details", 'd'},
           {"hide"},
           {"local"},
           {"oneliner", 'o'},
           {"quiet", 'Q'},
           {"verbose", 'v'}},
          {},
          run_scontrol};
}

}  // namespace hetq::slurm
