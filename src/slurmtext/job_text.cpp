#include "slurmtext/job_text.hpp"

#include <fmt/format.h>

#include <array>
#include <span>

#include "slurmtext/record.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

/// scontrol's key, and the same field's name in squeue and in sacct.
struct Field {
  std::string_view key;
  std::string_view squeue;
  std::string_view sacct;
};

constexpr auto kFields = std::to_array<Field>({
    {"Id", "JobArrayID", "JobID"},
    {"JobId", "JobID", "JobIDRaw"},
    {"JobState", "State", "State"},
    {"Reason", "Reason", ""},
    {"UserId", "UserName", "User"},
    {"Account", "Account", "Account"},
    {"Partition", "Partition", "Partition"},
    {"SubmitTime", "SubmitTime", "Submit"},
    {"StartTime", "StartTime", "Start"},
    {"EndTime", "EndTime", "End"},
    {"TimeLimit", "TimeLimit", "Timelimit"},
    {"NodeList", "NodeList", "NodeList"},
    {"SchedNodeList", "SchedNodes", ""},
    {"NumCPUs", "NumCPUs", "NCPUS"},
    {"NumNodes", "NumNodes", "NNodes"},
    {"TRES", "tres-alloc", "AllocTRES"},
    {"TresPerJob", "tres-per-job", ""},
    {"TresPerNode", "tres-per-node", ""},
    {"ExcNodeList", "ExcNodes", ""},
    {"ExitCode", "exit_code", "ExitCode"},
    {"Features", "Feature", "Constraints"},
    {"WorkDir", "WorkDir", "WorkDir"},
    {"StdOut", "STDOUT", ""},
    {"StdErr", "STDERR", ""},
    {"JobName", "Name", "JobName"},
});

int leading_count(std::string_view text) {
  return static_cast<int>(
      std::min<int64_t>(to_integer(cut(text, '-').first).value_or(0), INT32_MAX));
}

void read_gpus(const Record& record, Job& job) {
  // Only the first of these that has GPUs gives the count; any may give the type.
  for (const std::string_view key :
       {"JOB_GRES", "AllocTRES", "TRES", "ReqTRES", "TresPerJob", "TresPerNode"}) {
    Strings items = split_list(record.get(key));
    std::erase_if(items, [](const std::string& item) { return !has_text(item, "gpu"); });
    int64_t untyped = 0;
    int64_t typed = 0;
    for (const GresAsk& ask : parse_gres(join(items, ",")).value_or(GresAsks())) {
      const auto [name, type] = cut(ask.type, ':');
      if (name != "gpu") continue;
      (type.empty() ? untyped : typed) = ask.count + (type.empty() ? 0 : typed);
      if (job.gpu.empty()) job.gpu = type;
    }
    const int64_t nodes =
        key == "TresPerNode" ? std::max(1, leading_count(record.get("NumNodes"))) : 1;
    if (job.gpus == 0)
      job.gpus = static_cast<int>(std::min<int64_t>(std::max(untyped, typed), 1 << 20) * nodes);
  }
}

std::optional<int> read_exit_code(const Record& record) {
  constexpr int64_t kSignalled = 128;
  const auto [code, signal] = cut(record.get("ExitCode"), ':');
  auto exited = to_integer(code);
  auto killed = to_integer(signal);
  if (!exited) return std::nullopt;
  if (!killed) {  // The squeue of 22.05 prints the raw wait status.
    killed = *exited & 0x7F;
    exited = *exited >> 8;
  }
  return static_cast<int>(killed > 0 ? kSignalled + *killed : *exited);
}

Strings request_in(const Record& record, const Job& job) {
  Strings flags;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) flags.push_back(fmt::format("--{}={}", name, value));
  };
  const auto gpus_in = [&](std::string_view key) {
    Strings items;
    for (const GresAsk& ask : parse_gres(record.get(key)).value_or(GresAsks())) {
      const auto [name, type] = cut(ask.type, ':');
      if (name == "gpu")
        items.push_back(fmt::format("{}{}{}", type, type.empty() ? "" : ":", ask.count));
    }
    return join(items, ",");
  };
  if (!job.pending()) return flags;
  add("gpus", gpus_in("TresPerJob"));
  add("gpus-per-node", gpus_in("TresPerNode"));
  add("partition", job.partition);
  add("account", job.account);
  add("constraint", job.constraint);
  add("exclude", record.get("ExcNodeList"));
  if (const int nodes = leading_count(record.get("NumNodes")); nodes > 1)
    add("nodes", std::to_string(nodes));
  if (job.time_limit && job.time_limit != kForever) add("time", duration_flag(*job.time_limit));
  return flags;
}

Job read_job(const Record& record) {
  Job job;
  job.raw_id = record.get("JobId");
  std::string id(record.get("Id"));
  if (const std::string_view task = record.get("ArrayTaskId"); id.empty() && !task.empty()) {
    id = std::string(record.get("ArrayJobId")) +
         (to_integer(task) ? "_" + std::string(task) : "_[" + std::string(task) + "]");
  }
  job.id = JobId(id.empty() ? job.raw_id : id);
  job.name = record.get("JobName");
  job.user = cut(record.get("UserId"), '(').first;
  job.account = record.get("Account");
  job.partition = record.get("Partition");
  job.state = cut(record.get("JobState"), ' ').first;  // sacct says "CANCELLED by 0".
  job.reason = record.get("Reason");
  job.submitted = parse_time(record.get("SubmitTime"));
  // Until it happens, Slurm shows its own guess in these.
  if (!job.pending()) job.started = parse_time(record.get("StartTime"));
  if (job.finished()) job.ended = parse_time(record.get("EndTime"));
  if (job.finished()) job.exit_code = read_exit_code(record);
  if (const auto limit = parse_duration(record.get("TimeLimit"))) job.time_limit = *limit;
  job.nodes = record.get("NodeList");
  job.planned_nodes = record.get("SchedNodeList");
  job.cpus = leading_count(record.get("NumCPUs"));
  read_gpus(record, job);
  job.constraint = record.get("Features");
  job.request = request_in(record, job);
  job.directory = record.get("WorkDir");
  job.output = record.get("StdOut");
  job.error = record.get("StdErr");
  return job;
}

std::vector<Job> read_marked(std::string_view text, std::string_view mark,
                             std::string_view Field::*name) {
  std::vector<Job> jobs;
  Record record;
  const auto values = split(text, mark);
  for (auto value = values.begin(); values.end() - value > 1;) {
    record.fields.clear();
    for (const Field& field : kFields) {
      if ((field.*name).empty()) continue;
      if (value == values.end()) return jobs;
      record.fields.emplace_back(field.key, trim(*value++));
    }
    jobs.push_back(read_job(record));
  }
  return jobs;
}

std::string format_of(std::string_view Field::*name, const std::string& suffix) {
  Strings names;
  for (const Field& field : kFields) {
    if (!(field.*name).empty()) names.push_back(std::string(field.*name) + suffix);
  }
  return join(names, ",");
}

}  // namespace

std::string JobQuery::squeue_format() const { return format_of(&Field::squeue, ":" + mark); }

std::string JobQuery::sacct_format() { return format_of(&Field::sacct, ""); }

std::vector<Job> JobQuery::read_squeue(std::string_view text) const {
  return read_marked(text, mark, &Field::squeue);
}

std::vector<Job> JobQuery::read_sacct(std::string_view text) const {
  return read_marked(text, mark, &Field::sacct);
}

std::optional<std::pair<JobId, std::string>> accepted_job(std::string_view out) {
  constexpr std::string_view kLead = "Submitted batch job ";
  for (std::string_view line : split(out.substr(0, out.rfind('\n') + 1), '\n')) {
    if (line.starts_with(kLead)) line.remove_prefix(kLead.size());
    const size_t end = std::min(line.find_first_of("; "), line.size());
    const std::string_view rest = line.substr(end);
    if (!to_integer(line.substr(0, end)) ||
        (rest.starts_with(' ') && !rest.starts_with(" on cluster ")))
      continue;
    return std::pair(JobId(std::string(line.substr(0, end))),
                     std::string(rest.substr(rest.empty() ? 0 : rest.find_last_of("; ") + 1)));
  }
  return std::nullopt;
}

std::vector<Job> read_scontrol_jobs(std::string_view text) {
  std::vector<Job> jobs;
  for (const Record& record : parse_scontrol(text, "JobId", "")) jobs.push_back(read_job(record));
  return jobs;
}

std::optional<Time> parse_time(std::string_view text) {
  namespace chrono = std::chrono;
  text = trim(without_bom(text));
  if (const auto seconds = to_integer(text)) {
    return *seconds > 0 ? std::optional(Time(Duration(*seconds))) : std::nullopt;
  }
  constexpr size_t kLength = std::string_view("2027-01-02T06:44:17").size();
  if (text.size() < kLength) return std::nullopt;
  const auto part = [&](size_t first, size_t length) {
    return static_cast<int>(
        to_integer(text.substr(std::min(first, text.size()), length)).value_or(0));
  };
  const auto date = chrono::year(part(0, 4)) / part(5, 2) / part(8, 2);
  if (!date.ok()) return std::nullopt;
  Duration offset{0};
  if (text.size() > kLength + 2 && (text[kLength] == '+' || text[kLength] == '-')) {
    offset = chrono::hours(part(kLength + 1, 2)) +
             chrono::minutes(text.size() > kLength + 4 ? part(text.size() - 2, 2) : 0);
    if (text[kLength] == '-') offset = -offset;
  }
  return chrono::sys_days(date) + chrono::hours(part(11, 2)) + chrono::minutes(part(14, 2)) +
         Duration(part(17, 2)) - offset;
}

}  // namespace hetq
