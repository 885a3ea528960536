#include <fmt/format.h>
#include <unistd.h>

#include "cli/console.hpp"
#include "cli/slurm/job_facts.hpp"
#include "cli/slurm/sacct_table.hpp"
#include "model/hostlist.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq::slurm {
namespace {

using enum Arity;
using std::to_string;

/// A job, its batch script or one of its steps.
struct Row {
  const JobFacts& of;
  const std::string& cluster;
  std::string suffix;  ///< Empty for the job itself.
  std::string name;
  std::string state;
  std::string nodes;
  Size size;
  std::optional<Time> start;
  std::optional<Time> end;
  int wait_status = 0;

  [[nodiscard]] bool is_job() const { return suffix.empty(); }
  [[nodiscard]] Duration elapsed() const {
    return start ? std::max(Duration(0), end.value_or(of.now) - *start) : Duration(0);
  }
  [[nodiscard]] std::string for_job(std::string text) const {
    return is_job() ? std::move(text) : "";
  }
  /// Use is measured for a batch script as a whole, with the steps that it starts.
  [[nodiscard]] bool measured() const { return suffix == ".batch" && end; }
};
using R = const Row&;

struct SacctField {
  std::string_view title;
  int width = 0;
  std::string (*value)(R) = nullptr;
};

std::string cpu_time(R r) {
  if (!r.measured() && !(r.is_job() && r.end && r.of.spec.mode == Mode::kBatch)) return "00:00:00";
  const auto used = r.of.record.outcome.cpu_time;
  const std::string whole = duration_flag(std::chrono::floor<Duration>(used));
  return whole.starts_with("00:") ? fmt::format("{}.{:03}", whole.substr(3), used.count() % 1000)
                                  : whole;
}

std::string unmeasured(R /*row*/) { return ""; }

// clang-format off
constexpr auto kSacctFields = std::to_array<SacctField>({
  {"Account", 10, [](R r) { return r.of.job.account; }},
  {"AllocCPUS", 10, [](R r) { return to_string(r.size.cpus); }},
  {"AllocNodes", 10, [](R r) { return to_string(r.start ? r.size.nodes : 0); }},
  {"AllocTRES", 10, [](R r) { return r.of.job.started ? tres_text(r.size, true) : ""; }},
  {"AveCPU", 10, unmeasured},
  {"AveRSS", 10, unmeasured},
  {"Cluster", 10, [](R r) { return r.cluster; }},
  {"Comment", 14, [](R r) { return r.for_job(r.of.control.comment); }},
  {"Constraints", 19, [](R r) { return r.for_job(r.of.request.constraint); }},
  {"CPUTime", 10, [](R r) { return duration_flag(r.elapsed() * r.size.cpus); }},
  {"CPUTimeRAW", 10, [](R r) { return to_string(r.elapsed().count() * r.size.cpus); }},
  {"DerivedExitCode", 15, [](R r) {
    int worst = 0;
    for (const StepRecord& step : r.of.record.outcome.steps) worst = std::max(worst, step.wait_status);
    return r.for_job(exit_text(worst)); }},
  {"Elapsed", 10, [](R r) { return duration_flag(r.elapsed()); }},
  {"ElapsedRaw", 10, [](R r) { return to_string(r.elapsed().count()); }},
  {"Eligible", 19, [](R r) { return time_text(std::max(r.of.control.begin, r.of.job.submitted), ""); }},
  {"End", 19, [](R r) { return time_text(r.end, "Unknown"); }},
  {"ExitCode", 8, [](R r) { return exit_text(r.wait_status); }},
  {"GID", 6, [](R r) { return r.for_job(to_string(r.of.spec.owner.gid)); }},
  {"Group", 9, [](R r) { return r.for_job(r.of.spec.owner.group); }},
  {"JobID", -12, [](R r) { return r.of.job.id.text() + r.suffix; }},
  {"JobIDRaw", -12, [](R r) { return r.of.job.raw_id + r.suffix; }},
  {"JobName", 10, [](R r) { return r.name; }},
  {"MaxRSS", 10, [](R r) {
    return r.measured() ? fmt::format("{}K", r.of.record.outcome.most_memory.count() / 1024) : ""; }},
  {"MaxVMSize", 10, unmeasured},
  {"NCPUS", 10, [](R r) { return to_string(r.size.cpus); }},
  {"NNodes", 8, [](R r) { return to_string(r.size.nodes); }},
  {"NodeList", 15, [](R r) { return r.nodes.empty() ? "None assigned" : r.nodes; }},
  {"NTasks", 8, [](R r) { return r.is_job() ? "" : to_string(r.size.tasks); }},
  {"Partition", 10, [](R r) { return r.for_job(r.of.job.partition); }},
  {"Priority", 10, [](R r) { return r.for_job(to_string(r.of.priority())); }},
  {"QOS", 10, [](R r) { return r.for_job(r.of.qos()); }},
  {"Reason", 22, [](R r) { return r.for_job(r.of.record.pending() ? r.of.reason() : "None"); }},
  {"ReqCPUS", 8, [](R r) { return to_string(r.size.cpus); }},
  {"ReqMem", 10, [](R r) { return r.for_job(memory_flag(r.size.memory)); }},
  {"ReqNodes", 8, [](R r) { return to_string(r.size.nodes); }},
  {"ReqTRES", 10, [](R r) { return r.for_job(tres_text(r.of.spec.size, true)); }},
  {"Reservation", 20, [](R r) { return r.for_job(r.of.request.reservation); }},
  {"Restarts", 8, [](R r) { return r.for_job(to_string(r.of.record.restarts)); }},
  {"Start", 19, [](R r) { return time_text(r.start, r.end ? "None" : "Unknown"); }},
  {"State", 10, [](R r) { return r.state; }},
  {"Submit", 19, [](R r) { return time_text(r.is_job() ? r.of.job.submitted : r.start, ""); }},
  {"Timelimit", 10, [](R r) { return r.for_job(duration_flag(*r.of.job.time_limit)); }},
  {"TimelimitRaw", 10, [](R r) {
    const Duration limit = *r.of.job.time_limit;
    return r.for_job(limit >= kForever ? "UNLIMITED" : to_string(limit / std::chrono::minutes(1))); }},
  {"TotalCPU", 10, cpu_time},
  {"UID", 6, [](R r) { return r.for_job(to_string(r.of.spec.owner.uid)); }},
  {"User", 9, [](R r) { return r.for_job(r.of.job.user); }},
  {"WCKey", 10, [](R r) { return r.for_job(r.of.control.wckey); }},
  {"WorkDir", 20, [](R r) { return r.for_job(r.of.job.directory); }},
});
// clang-format on

std::vector<Row> rows_of(const JobFacts& j, const std::string& cluster, bool with_steps) {
  const JobRecord& record = j.record;
  const JobState state = record.running() && record.run.ending == JobState::kCancelled
                             ? JobState::kCancelled
                             : record.outcome.state;
  const bool by_itself = state <= JobState::kFailed || state == JobState::kOutOfMemory;
  const std::string name(state_name(state));
  const int status = record.outcome.wait_status;
  std::vector<Row> rows = {{j, cluster, "", j.job.name, name, j.job.nodes, j.size, j.job.started,
                            j.job.ended, by_itself ? status : 0}};
  if (state == JobState::kCancelled && record.cancelled_by)
    rows[0].state += fmt::format(" by {}", *record.cancelled_by);
  if (!with_steps) return rows;
  if (j.spec.mode == Mode::kBatch && j.job.started) {
    const NodeGrant& node = record.run.nodes.front();
    rows.push_back({j,
                    cluster,
                    ".batch",
                    "batch",
                    by_itself ? name : "CANCELLED",
                    node.name,
                    {1, 1, node.cpus, static_cast<int>(node.gpus.size()), node.memory},
                    j.job.started,
                    j.job.ended,
                    status});
  }
  std::vector<StepRecord> steps = record.outcome.steps;
  std::ranges::sort(steps, {}, &StepRecord::id);
  for (const StepRecord& step : steps) {
    rows.push_back({j, cluster, fmt::format(".{}", step.id), step.name,
                    std::string(state_name(step.state)), step.nodes, step.size, step.started,
                    step.ended, step.wait_status});
  }
  return rows;
}

Strings field_items(const Arguments& arguments) {
  if (arguments.has("brief")) return {"JobID", "State", "ExitCode"};
  if (arguments.has("long"))
    return split_list(
        "JobID,JobIDRaw,JobName,Partition,MaxRSS,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,"
        "ReqTRES,AllocTRES");
  const std::string written = arguments.value("format") + arguments.value("fields");
  return split_list(written.empty() ? "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
                                    : written);
}

/// The field of that name or, as in Slurm, the first that begins so.
Result<const SacctField*> find_field(std::string_view item) {
  const std::string name = lower(cut(item, '%').first);
  const auto* field =
      std::ranges::find(kSacctFields, name, [](auto& each) { return lower(each.title); });
  if (field == kSacctFields.end())
    field = std::ranges::find_if(kSacctFields,
                                 [&](auto& each) { return lower(each.title).starts_with(name); });
  if (field == kSacctFields.end())
    return bad_input(fmt::format("Invalid field requested: \"{}\"", item),
                     "--helpformat lists the fields.");
  return field;
}

Result<std::optional<Time>> moment(const Arguments& arguments, std::string_view option, Time now) {
  if (!arguments.has(option)) return std::nullopt;
  return HETQ_TRY(parse_moment(arguments.value(option), now, true));
}

Result<int> run_sacct(const Arguments& arguments, const Client& client) {
  if (arguments.has("helpformat")) {
    for (const SacctField& field : kSacctFields) print(fmt::format("{}\n", field.title));
    return 0;
  }
  std::vector<const SacctField*> fields;
  std::vector<AccountingColumn> columns;
  for (const std::string& item : field_items(arguments)) {
    fields.push_back(HETQ_TRY(find_field(item)));
    columns.emplace_back(AccountingColumn{std::string(fields.back()->title), fields.back()->width})
        .resize_by(item);
  }
  const Time now = clock_now();
  Strings named;
  for (const Setting& setting : arguments.settings) {
    if (setting.name == "jobs")
      std::ranges::move(split_list(setting.value), std::back_inserter(named));
  }
  std::optional<Time> since = HETQ_TRY(moment(arguments, "starttime", now));
  if (!since && named.empty()) since = HETQ_TRY(parse_moment("today", now));
  const Time until = HETQ_TRY(moment(arguments, "endtime", now)).value_or(Time::max());
  Strings users = user_names(arguments.value("user") + arguments.value("uid"));
  if (users.empty() && named.empty() && !arguments.has("allusers") && getuid() != 0)
    users = {user_name()};
  const Strings states =
      HETQ_TRY(parse_states(arguments.has("state") ? arguments.value("state") : "all"));
  const Strings nodes = HETQ_TRY(expand_hosts(arguments.value("nodelist")));
  const bool shows_cluster =
      std::ranges::any_of(fields, [](auto* field) { return field->title == "Cluster"; });
  const std::string cluster = shows_cluster ? HETQ_TRY(client.describe()).cluster.name : "";
  const bool only_steps =
      !named.empty() && std::ranges::all_of(named, [](auto& item) { return item.contains("."); });
  AccountingTable table(std::move(columns), arguments);
  std::vector<ListedJob> jobs = HETQ_TRY(client.list(
      {HETQ_TRY(job_ids(join(named, ","))), {}, since, false, arguments.has("duplicates")}));
  for (const ListedJob& listed : arguments.has("array") ? jobs : fold_arrays(std::move(jobs))) {
    const JobFacts j(listed, now);
    const bool wanted =
        j.job.ended.value_or(now) >= since && j.job.submitted <= until &&
        (users.empty() || contains(users, j.job.user)) &&
        contains(states, state_name(j.record.outcome.state)) &&
        (nodes.empty() || j.on_any(nodes)) && arguments.admits("name", j.job.name) &&
        arguments.admits("accounts", j.job.account) &&
        arguments.admits("partition", j.job.partition) && arguments.admits("qos", j.qos());
    for (R row : wanted ? rows_of(j, cluster, !arguments.has("allocations")) : std::vector<Row>()) {
      if (only_steps && !contains(named, j.job.id.text() + row.suffix) &&
          !contains(named, j.job.raw_id + row.suffix))
        continue;
      Strings cells;
      for (const SacctField* field : fields) cells.push_back(field->value(row));
      table.add(cells);
    }
  }
  print(table.text());
  return 0;
}

}  // namespace

Command sacct() {
  return {"sacct",
          "sacct [OPTION]...",
          {{"accounts", 'A', kRequired},
           {"allclusters", 'L'},
           {"allocations", 'X'},
           {"allusers", 'a'},
           {"array"},
           {"brief", 'b'},
           {"clusters", 'M', kRequired},
           {"delimiter", 0, kRequired},
           {"duplicates", 'D'},
           {"endtime", 'E', kRequired},
           {"fields", 0, kRequired},
           {"format", 'o', kRequired},
           {"helpformat", 'e'},
           {"jobs", 'j', kRequired},
           {"local"},
           {"long", 'l'},
           {"name", 0, kRequired},
           {"noconvert"},
           {"nodelist", 'N', kRequired},
           {"noheader", 'n'},
           {"parsable", 'p'},
           {"parsable2", 'P'},
           {"partition", 'r', kRequired},
           {"qos", 'q', kRequired},
           {"starttime", 'S', kRequired},
           {"state", 's', kRequired},
           {"uid", 0, kRequired},
           {"user", 'u', kRequired},
           {"verbose", 'v'}},
          {"format"},
          run_sacct};
}

}  // namespace hetq::slurm
