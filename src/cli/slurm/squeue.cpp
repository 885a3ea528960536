#include <deque>
#include <thread>

#include "cli/console.hpp"
#include "cli/slurm/fields.hpp"
#include "cli/slurm/job_facts.hpp"
#include "model/hostlist.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq::slurm {
namespace {

using enum Arity;
using J = const JobFacts&;
using std::to_string;

std::string or_na(const std::string& text) { return text.empty() ? "N/A" : text; }
std::string text_of(std::string_view text) { return std::string(text); }

std::string nodes_or_reason(J j) {
  const bool explained = j.record.pending() || j.job.state == "FAILED" || j.job.state == "TIMEOUT";
  return explained ? "(" + j.reason() + ")" : j.job.nodes;
}

// clang-format off
constexpr auto kSqueueFields = std::to_array<Field<JobFacts>>({
  {'a', "account", "ACCOUNT", [](J j) { return or_null(j.job.account); }},
  {'A', "jobid", "JOBID", [](J j) { return j.job.raw_id; }},
  {'b', "gres tres-per-node", "TRES_PER_NODE", [](J j) { return or_na(j.tres_per_node()); }},
  {'B', "batchhost", "EXEC_HOST", [](J j) { return j.job.started ? j.batch_host() : "n/a"; }},
  {'c', "mincpus", "MIN_CPUS", [](J j) { return to_string(j.request.cpus_per_task.value_or(1)); }},
  {'C', "numcpus", "CPUS", [](J j) { return to_string(j.size.cpus); }},
  {'d', "mintmpdisk", "MIN_TMP_DISK", [](J) { return text_of("0"); }},
  {'D', "numnodes", "NODES", [](J j) { return to_string(j.size.nodes); }},
  {'e', "endtime", "END_TIME", [](J j) { return time_text(j.end(), "N/A"); }},
  {'E', "dependency", "DEPENDENCY", [](J j) { return or_null(j.dependency()); }},
  {'f', "feature", "FEATURES", [](J j) { return or_null(j.request.constraint); }},
  {'F', "arrayjobid", "ARRAY_JOB_ID", [](J j) { return to_string(j.job.id.number()); }},
  {'g', "groupname", "GROUP", [](J j) { return j.spec.owner.group; }},
  {'G', "groupid", "GROUP", [](J j) { return to_string(j.spec.owner.gid); }},
  {'h', "oversubscribe", "OVER_SUBSCRIBE", [](J j) { return text_of(j.request.exclusive ? "NO" : "OK"); }},
  {'i', "jobarrayid", "JOBID", [](J j) { return j.job.id.text(); }},
  {'j', "name", "NAME", [](J j) { return j.job.name; }},
  {'k', "comment", "COMMENT", [](J j) { return or_null(j.control.comment); }},
  {'K', "arraytaskid", "ARRAY_TASK_ID", [](J j) { return or_na(j.tasks()); }},
  {'l', "timelimit", "TIME_LIMIT", [](J j) { return short_duration(*j.job.time_limit); }},
  {'L', "timeleft", "TIME_LEFT", [](J j) {
    return short_duration(j.job.time_limit >= kForever ? kForever : *j.job.time_limit - j.elapsed()); }},
  {'m', "minmemory", "MIN_MEMORY", [](J j) { return j.memory(); }},
  {'M', "timeused", "TIME", [](J j) { return short_duration(j.elapsed()); }},
  {'n', "reqnodes", "REQ_NODES", [](J j) { return fold_hosts(j.request.nodelist); }},
  {'N', "nodelist", "NODELIST", [](J j) { return j.job.nodes; }},
  {'o', "command", "COMMAND", [](J j) { return or_null(j.spec.command); }},
  {'p', "priority", "PRIORITY", [](J j) {
    return fmt::format("{:.14f}", static_cast<double>(j.priority()) / UINT32_MAX); }},
  {'P', "partition", "PARTITION", [](J j) { return j.job.partition; }},
  {'q', "qos", "QOS", [](J j) { return j.qos(); }},
  {'Q', "prioritylong", "PRIORITY", [](J j) { return to_string(j.priority()); }},
  {'r', "reason", "REASON", [](J j) { return j.reason(); }},
  {'R', "reasonlist", "NODELIST(REASON)", nodes_or_reason},
  {'S', "starttime", "START_TIME", [](J j) { return time_text(j.start(), "N/A"); }},
  {'t', "statecompact", "ST", [](J j) { return text_of(state_code(j.job.state)); }},
  {'T', "state", "STATE", [](J j) { return j.job.state; }},
  {'u', "username", "USER", [](J j) { return j.job.user; }},
  {'U', "userid", "UID", [](J j) { return to_string(j.spec.owner.uid); }},
  {'v', "reservation", "RESERVATION", [](J j) { return or_null(j.request.reservation); }},
  {'V', "submittime", "SUBMIT_TIME", [](J j) { return time_text(j.job.submitted, "N/A"); }},
  {'w', "wckey", "WCKEY", [](J j) { return or_null(j.control.wckey); }},
  {'W', "licenses", "LICENSES", [](J) { return or_null(""); }},
  {'x', "excnodes", "EXC_NODES", [](J j) { return fold_hosts(j.request.exclude); }},
  {'y', "nice", "NICE", [](J j) { return to_string(j.control.nice); }},
  {'Y', "schednodes", "SCHEDNODES", [](J) { return or_null(""); }},
  {'z', "sct", "S:C:T", [](J) { return text_of("*:*:*"); }},
  {'Z', "workdir", "WORK_DIR", [](J j) { return j.job.directory; }},
  {0, "cpus-per-task", "CPUS_PER_TASK", [](J j) { return to_string(j.request.cpus_per_task.value_or(1)); }},
  {0, "eligibletime", "ELIGIBLE_TIME", [](J j) { return time_text(std::max(j.job.submitted, j.control.begin), "N/A"); }},
  {0, "exit_code", "EXIT_CODE", [](J j) { return to_string(j.record.outcome.wait_status); }},
  {0, "numtasks", "TASKS", [](J j) { return to_string(j.size.tasks); }},
  {0, "prefer", "PREFER", [](J j) { return or_null(j.request.prefer); }},
  {0, "requeue", "REQUEUE", [](J j) { return text_of(j.control.requeue ? "1" : "0"); }},
  {0, "restartcnt", "RESTART_COUNT", [](J j) { return to_string(j.record.restarts); }},
  {0, "stderr", "STDERR", [](J j) { return or_na(j.error_path()); }},
  {0, "stdout", "STDOUT", [](J j) { return or_na(j.output_path()); }},
  {0, "tres tres-alloc", "TRES_ALLOC", [](J j) { return tres_text(j.size); }},
  {0, "tres-per-job", "TRES_PER_JOB", [](J j) { return or_na(j.tres_per_job()); }},
  {0, "tres-per-task", "TRES_PER_TASK", [](J j) { return or_na(j.tres_per_task()); }},
});
// clang-format on

std::string_view squeue_format(const Arguments& arguments) {
  if (arguments.has("start")) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  return arguments.has("long") ? "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
                               : "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
}

/// By partition and state, as in Slurm. Users then stand by priority, and their jobs by age.
void sort_as_usual(std::vector<const JobFacts*>& rows) {
  std::map<std::string_view, int64_t> best;
  for (const JobFacts* row : rows)
    best[row->job.user] = std::max(best[row->job.user], row->priority());
  std::ranges::stable_sort(rows, {}, [&](const JobFacts* row) {
    return std::tuple(std::string_view(row->job.partition), state_code(row->job.state),
                      row->priority() == 0, row->record.pending() ? -best[row->job.user] : 0);
  });
}

Result<int> show(const Arguments& arguments, const Client& client) {
  const std::string named =
      arguments.value("jobs").empty() ? join(arguments.operands, ",") : arguments.value("jobs");
  const Time now = clock_now();
  const Strings states = HETQ_TRY(parse_states(arguments.has("states")  ? arguments.value("states")
                                               : arguments.has("start") ? "pd"
                                                                        : "pd,r,cg"));
  const Strings users =
      arguments.has("me") ? Strings{user_name()} : user_names(arguments.value("user"));
  const Strings nodes = HETQ_TRY(expand_hosts(arguments.value("nodelist")));
  const Selection selection{
      HETQ_TRY(job_ids(named)),
      {},
      arguments.has("states") ? std::optional(now - kMinJobAge) : std::nullopt};
  std::vector<ListedJob> jobs = HETQ_TRY(client.list(selection));
  if (selection.ids.size() == 1 && jobs.empty()) {
    say("slurm_load_jobs error: Invalid job id specified");
    return 1;
  }
  if (!arguments.has("array")) jobs = fold_arrays(std::move(jobs));
  std::deque<JobFacts> facts;
  std::vector<const JobFacts*> rows;
  for (const ListedJob& listed : jobs) {
    J j = facts.emplace_back(listed, now);
    const auto in_partition = [&](std::string_view name) {
      return arguments.admits("partition", name);
    };
    if (contains(states, j.job.state) && (users.empty() || contains(users, j.job.user)) &&
        (nodes.empty() || j.on_any(nodes)) && arguments.admits("name", j.job.name) &&
        arguments.admits("account", j.job.account) && arguments.admits("qos", j.qos()) &&
        arguments.admits("reservation", j.request.reservation) &&
        std::ranges::any_of(split(j.job.partition, ','), in_partition)) {
      rows.push_back(&j);
    }
  }
  if (!arguments.has("sort")) sort_as_usual(rows);
  HETQ_TRY(sort_rows(rows, kSqueueFields, arguments.value("sort")));
  print(HETQ_TRY(render(chosen_format(arguments, squeue_format(arguments)), kSqueueFields, rows,
                        arguments, "job")));
  return 0;
}

Result<int> run_squeue(const Arguments& arguments, const Client& client) {
  for (const Duration pause(to_integer(arguments.value("iterate")).value_or(0));;
       std::this_thread::sleep_for(pause)) {
    const int status = HETQ_TRY(show(arguments, client));
    if (status != 0 || pause <= Duration(0)) return status;
    print("\n");
  }
}

}  // namespace

Command squeue() {
  return {"squeue",
          "squeue [OPTION]...",
          {{"account", 'A', kRequired},
           {"all", 'a'},
           {"array", 'r'},
           {"clusters", 'M', kRequired},
           {"format", 'o', kRequired},
           {"Format", 'O', kRequired},
           {"hide"},
           {"iterate", 'i', kRequired},
           {"jobs", 'j', kOptional},
           {"local"},
           {"long", 'l'},
           {"me"},
           {"name", 'n', kRequired},
           {"noconvert"},
           {"nodelist", 'w', kRequired},
           {"noheader", 'h'},
           {"only-job-state"},
           {"partition", 'p', kRequired},
           {"priority", 'P'},
           {"qos", 'q', kRequired},
           {"reservation", 'R', kRequired},
           {"sort", 'S', kRequired},
           {"start"},
           {"states", 't', kRequired},
           {"user", 'u', kRequired},
           {"verbose", 'v'}},
          {"account", "format", "partition", "sort", "states"},
          run_squeue};
}

}  // namespace hetq::slurm
