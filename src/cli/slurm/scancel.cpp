#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "cli/console.hpp"
#include "cli/slurm/job_facts.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/control_text.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq::slurm {
namespace {

using enum Arity;
using Why = Refusal::Why;

bool has_filter(const Arguments& arguments) {
  const Strings filters = {"account", "jobname",     "me",    "name", "nodelist", "partition",
                           "qos",     "reservation", "state", "user", "wckey"};
  return std::ranges::any_of(filters, [&](auto& name) { return arguments.has(name); });
}

Result<std::vector<JobId>> filtered(const Arguments& arguments, std::vector<JobId> ids,
                                    const Client& client) {
  const Strings states =
      HETQ_TRY(parse_states(arguments.has("state") ? arguments.value("state") : "pd,r"));
  Strings users = arguments.has("me") ? Strings{user_name()} : user_names(arguments.value("user"));
  // A filter alone never reaches other people's jobs by accident, but for root as in Slurm.
  if (users.empty() && ids.empty() && getuid() != 0) users = {user_name()};
  const Strings nodes = HETQ_TRY(expand_hosts(arguments.value("nodelist")));
  const std::vector<ListedJob> jobs = fold_arrays(HETQ_TRY(client.list({std::exchange(ids, {})})));
  for (const ListedJob& listed : jobs) {
    const JobFacts j(listed, clock_now());
    const auto in_partition = [&](std::string_view name) {
      return arguments.admits("partition", name);
    };
    const auto named = [&](std::string_view option) {
      return !arguments.has(option) || arguments.value(option) == j.job.name;
    };
    if (contains(states, j.job.state) && (users.empty() || contains(users, j.job.user)) &&
        (nodes.empty() || j.on_any(nodes)) && named("name") && named("jobname") &&
        arguments.admits("account", j.job.account) && arguments.admits("qos", j.qos()) &&
        arguments.admits("reservation", j.request.reservation) &&
        arguments.admits("wckey", j.control.wckey) &&
        std::ranges::any_of(split(j.job.partition, ','), in_partition)) {
      ids.push_back(j.job.id);
    }
  }
  return ids;
}

/// As in Slurm, a job that is unknown or has ended is no failure.
Result<int> send(Change change, const Arguments& arguments, const Client& client) {
  int status = 0;
  for (const Refusal& refusal :
       HETQ_TRY(client.call({.operation = Operation::kChange, .change = std::move(change)}))
           .refusals) {
    const bool gone = refusal.why == Why::kUnknown || refusal.why == Why::kFinished;
    std::string_view words =
        refusal.why == Why::kDenied ? "Access/permission denied" : "Job is pending execution";
    if (gone)
      words = refusal.why == Why::kUnknown ? "Invalid job id specified"
                                           : "Job/step already completing or completed";
    if (!gone || arguments.has("verbose"))
      say(fmt::format("scancel: error: Kill job error on job id {}: {}", refusal.id.text(), words));
    if (!gone) status = 1;
  }
  return status;
}

Result<int> run_scancel(const Arguments& arguments, const Client& client) {
  if (arguments.operands.empty() && !has_filter(arguments))
    return bad_input("No job identification provided", "");
  Signal signal{
      arguments.has("signal") ? HETQ_TRY(parse_signal(arguments.value("signal"))) : SIGKILL,
      Signal::Scope::kSteps};
  if (arguments.has("batch")) signal.scope = Signal::Scope::kScript;
  if (arguments.has("full")) signal.scope = Signal::Scope::kEverything;
  int status = 0;
  std::vector<JobId> jobs;
  const Strings items = split_list(join(arguments.operands, ","));
  for (const std::string& item : items) {
    const std::vector<JobId> id = HETQ_TRY(job_ids(item));
    const std::string_view step = cut(item, '.').second;
    if (step.empty()) {
      jobs.push_back(id.front());
      continue;
    }
    const Signal to_step{signal.number,
                         step == "batch" ? Signal::Scope::kScript : Signal::Scope::kSteps,
                         static_cast<int>(to_integer(step).value_or(-1))};
    status |= HETQ_TRY(send({Change::Kind::kSignal, id, to_step}, arguments, client));
  }
  if (has_filter(arguments) && (items.empty() || !jobs.empty()))
    jobs = HETQ_TRY(filtered(arguments, std::move(jobs), client));
  const auto kind = signal.number == SIGKILL ? Change::Kind::kCancel : Change::Kind::kSignal;
  return status | HETQ_TRY(send({kind, std::move(jobs), signal}, arguments, client));
}

}  // namespace

Command scancel() {
  return {"scancel",
          "scancel [OPTION]... [JOB[.STEP]]...",
          {{"account", 'A', kRequired},
           {"batch", 'b'},
           {"clusters", 'M', kRequired},
           {"ctld"},
           {"full", 'f'},
           {"jobname", 0, kRequired},
           {"me"},
           {"name", 'n', kRequired},
           {"nodelist", 'w', kRequired},
           {"partition", 'p', kRequired},
           {"qos", 'q', kRequired},
           {"quiet", 'Q'},
           {"reservation", 'R', kRequired},
           {"signal", 's', kRequired},
           {"state", 't', kRequired},
           {"user", 'u', kRequired},
           {"verbose", 'v'},
           {"wckey", 0, kRequired}},
          {},
          run_scancel};
}

}  // namespace hetq::slurm
