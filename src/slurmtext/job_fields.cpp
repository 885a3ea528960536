#include "slurmtext/job_fields.hpp"

#include <fmt/format.h>

#include "model/hostlist.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/record.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

using enum JobField;

constexpr auto kNames = std::to_array<FieldNames>({
    {kId, "", "JobArrayID", "JobID"},
    {kRawId, "JobId", "JobID", "JobIDRaw"},
    {kArrayJob, "ArrayJobId", "", ""},
    {kArrayTask, "ArrayTaskId", "", ""},
    {kState, "JobState", "State", "State"},
    {kReason, "Reason", "Reason", ""},
    {kUser, "UserId", "UserName", "User"},
    {kAccount, "Account", "Account", "Account"},
    {kPartition, "Partition", "Partition", "Partition"},
    {kQos, "QOS", "QOS", "QOS"},
    {kReservation, "Reservation", "Reservation", ""},
    {kSubmit, "SubmitTime", "SubmitTime", "Submit"},
    {kEligible, "EligibleTime", "EligibleTime", "Eligible"},
    {kStart, "StartTime", "StartTime", "Start"},
    {kEnd, "EndTime", "EndTime", "End"},
    {kTimeLimit, "TimeLimit", "TimeLimit", "Timelimit"},
    {kNodeList, "NodeList", "NodeList", "NodeList"},
    {kPlannedNodes, "SchedNodeList", "SchedNodes", ""},
    {kPriority, "Priority", "PriorityLong", ""},
    {kNice, "Nice", "Nice", ""},
    {kDependency, "Dependency", "Dependency", ""},
    {kCpus, "NumCPUs", "NumCPUs", "NCPUS"},
    {kNodes, "NumNodes", "NumNodes", "NNodes"},
    {kTasks, "NumTasks", "NumTasks", ""},
    {kCpusPerTask, "CPUs/Task", "cpus-per-task", ""},
    {kNodeMemory, "MinMemoryNode", "MinMemory", ""},
    {kJobGres, "JOB_GRES", "", ""},
    {kAllocTres, "AllocTRES", "", "AllocTRES"},
    {kTres, "TRES", "tres-alloc", ""},
    {kReqTres, "ReqTRES", "", "ReqTRES"},
    {kTresPerJob, "TresPerJob", "tres-per-job", ""},
    {kTresPerNode, "TresPerNode", "tres-per-node", ""},
    {kRequiredNodes, "ReqNodeList", "ReqNodes", ""},
    {kExcludedNodes, "ExcNodeList", "ExcNodes", ""},
    {kSharing, "OverSubscribe", "OverSubscribe", ""},
    {kExitCode, "ExitCode", "exit_code", "ExitCode"},
    {kConstraint, "Features", "Feature", "Constraints"},
    {kDirectory, "WorkDir", "WorkDir", "WorkDir"},
    {kOutput, "StdOut", "STDOUT", ""},
    {kError, "StdErr", "STDERR", ""},
    {kName, "JobName", "Name", "JobName"},
});

constexpr int64_t kLargestCount = 1 << 24;

/// "4", "2-4", or "2K" as sacct abbreviates.
int leading_count(std::string_view text) {
  text = cut(text, '-').first;
  const bool thousands = text.ends_with('K');
  const double count = to_number(text.substr(0, text.size() - (thousands ? 1 : 0))).value_or(0);
  return static_cast<int>(std::clamp<double>(count * (thousands ? 1024 : 1), 0, kLargestCount));
}

/// "32G", "1.50T", "4000".
std::optional<Bytes> size_in(std::string_view text) {
  const size_t unit = std::string_view("KMGTP").find(text.empty() ? ' ' : text.back());
  const bool has_unit = unit != std::string_view::npos;
  const auto number = to_number(text.substr(0, text.size() - (has_unit ? 1 : 0)));
  if (!number || *number < 0) return std::nullopt;
  const double mib = *number * static_cast<double>(int64_t{1} << 10 * (has_unit ? unit : 1)) / 1024;
  return Bytes::mib(static_cast<int64_t>(std::min(mib, 1e12)));
}

/// The value of `name` in the first of the totals that has it.
std::string_view total_of(const JobFields& fields, std::string_view name) {
  for (const JobField field : {kTres, kReqTres, kAllocTres}) {
    for (const std::string_view item : split(fields.get(field), ',')) {
      if (same_key(trim(cut(item, '=').first), name)) return trim(cut(item, '=').second);
    }
  }
  return "";
}

/// Typed asks where there are any, since totals list each GPU both with and without its type.
GresAsks gpus_in(std::string_view text) {
  Strings items = split_list(text);
  std::erase_if(items, [](const std::string& item) { return !lower(item).contains("gpu"); });
  for (std::string& item : items) {
    const size_t name_end =
        std::min(item.find_first_of(":=", lower(item).find("gpu")), item.size());
    item.replace(0, name_end, lower(item.substr(0, name_end)));
  }
  GresAsks typed;
  GresAsks untyped;
  for (const GresAsk& ask : parse_gres(join(items, ",")).value_or(GresAsks())) {
    const auto [name, type] = cut(ask.type, ':');
    if (name == "gpu" && ask.count > 0)
      (type.empty() ? untyped : typed)
          .push_back({std::string(type), std::min(ask.count, kLargestCount)});
  }
  return total(typed) >= total(untyped) ? typed : untyped;
}

int64_t divide_up(int64_t whole, int64_t parts) { return (whole + parts - 1) / parts; }

void ask_for_gpus(const JobFields& fields, int gpus, int nodes, Request& request) {
  request.gpus = gpus_in(fields.get(kTresPerJob));
  request.gpus_per_node = gpus_in(fields.get(kTresPerNode));
  if (request.wants_gpus() || gpus == 0) return;
  // What was allocated has a type whether or not one was asked for.
  const GresAsks asked = gpus_in(fields.get(kReqTres));
  request.gpus_per_node = {{asked.size() == 1 ? asked[0].type : "", divide_up(gpus, nodes)}};
}

void ask_for_cpus_and_memory(const JobFields& fields, int cpus, Bytes memory, Request& request) {
  if (const int tasks = leading_count(fields.get(kTasks)); tasks > 1) request.tasks = tasks;
  if (const int each = leading_count(fields.get(kCpusPerTask)); each > 0)
    request.cpus_per_task = each;
  const auto per_node = size_in(fields.get(kNodeMemory));
  if (request.min_nodes) {
    const int64_t each = divide_up(cpus, *request.min_nodes);
    if (cpus >
        int64_t{request.tasks.value_or(*request.min_nodes)} * request.cpus_per_task.value_or(1))
      request.min_cpus = static_cast<int>(each);
    // Where nothing tells, memory must not be what keeps jobs apart.
    request.memory = Bytes::mib(std::max<int64_t>(1, memory.in_mib() / *request.min_nodes));
  } else {
    request.memory_per_cpu = Bytes::mib(std::max<int64_t>(1, memory.in_mib() / std::max(1, cpus)));
  }
  if (per_node == Bytes() || (per_node && (!request.min_nodes || memory == Bytes()))) {
    request.memory = per_node;
    request.memory_per_cpu.reset();
  }
}

std::optional<int> read_exit_code(std::string_view text) {
  constexpr int64_t kSignalled = 128;
  const auto [code, signal] = cut(text, ':');
  auto exited = to_integer(code);
  auto killed = to_integer(signal);
  if (!exited) return std::nullopt;
  if (!killed) {  // The squeue of 22.05 prints the raw wait status.
    killed = *exited & 0x7F;
    exited = *exited >> 8;
  }
  return static_cast<int>(killed > 0 ? kSignalled + *killed : *exited);
}

JobId read_id(const JobFields& fields) {
  const std::string_view task = fields.get(kArrayTask);
  if (task.empty()) return JobId(std::string(fields.get(fields.get(kId).empty() ? kRawId : kId)));
  return JobId(to_integer(task) ? fmt::format("{}_{}", fields.get(kArrayJob), task)
                                : fmt::format("{}_[{}]", fields.get(kArrayJob), task));
}

/// Slurm shows each item's state, as in "afterok:12(unfulfilled)", and "_*" for a whole array.
std::string plain_dependency(std::string_view text) {
  std::string plain;
  for (; !text.empty(); text = cut(cut(text, '(').second, ')').second) {
    const std::string_view item = cut(text, '(').first;
    plain += item.substr(0, item.size() - (item.ends_with("_*") ? 2 : 0));
  }
  return plain;
}

}  // namespace

std::span<const FieldNames> job_field_names() { return kNames; }

std::string_view JobFields::get(JobField field) const {
  const std::string_view value = values_[static_cast<size_t>(field)];
  return is_nothing(value) ? "" : value;
}

JobReader::Asked JobReader::read_asked(const JobFields& fields, bool pending) const {
  Asked asked;
  const auto count = [&](JobField field, std::string_view name) {
    const int shown = leading_count(fields.get(field));
    return shown > 0 ? shown : leading_count(total_of(fields, name));
  };
  const int nodes = std::max(1, count(kNodes, "node"));
  asked.cpus = count(kCpus, "cpu");
  asked.memory = size_in(total_of(fields, "mem")).value_or(Bytes());
  // Only the first of these that has GPUs gives the count; any may give the type.
  for (const JobField field : {kJobGres, kAllocTres, kTres, kReqTres, kTresPerJob, kTresPerNode}) {
    const GresAsks gpus = gpus_in(fields.get(field));
    if (asked.gpu.empty() && !gpus.empty()) asked.gpu = gpus.front().type;
    const int64_t all = total(gpus) * (field == kTresPerNode ? nodes : 1);
    if (asked.gpus == 0) asked.gpus = static_cast<int>(std::min(all, kLargestCount));
  }
  Request request{.exclusive = fields.get(kSharing) == "NO",
                  .constraint = std::string(fields.get(kConstraint)),
                  .partitions = split_list(fields.get(kPartition)),
                  .nodelist = expand_hosts(fields.get(kRequiredNodes)).value_or(Strings()),
                  .exclude = expand_hosts(fields.get(kExcludedNodes)).value_or(Strings()),
                  .account = std::string(fields.get(kAccount)),
                  .qos = std::string(fields.get(kQos)),
                  .reservation = std::string(fields.get(kReservation))};
  const bool any_count = ranges_shown_ && pending && !fields.get(kNodes).contains("-") &&
                         leading_count(fields.get(kTasks)) > 1;
  if (!any_count) request.min_nodes = request.max_nodes = nodes;
  ask_for_gpus(fields, asked.gpus, nodes, request);
  ask_for_cpus_and_memory(fields, asked.cpus, asked.memory, request);
  asked.request = std::make_shared<const Request>(std::move(request));
  return asked;
}

Job JobReader::read(const JobFields& fields) {
  key_.clear();
  for (auto field = static_cast<size_t>(kAccount); field < static_cast<size_t>(kCount); ++field)
    key_.append(fields.get(static_cast<JobField>(field))).push_back('\n');
  Job job{.id = read_id(fields), .raw_id = std::string(fields.get(kRawId))};
  job.state = upper(cut(fields.get(kState), ' ').first);  // sacct says "CANCELLED by 0".
  key_.push_back(job.pending() ? 'P' : 'R');
  const auto [known, is_new] = known_.try_emplace(key_);
  if (is_new) known->second = read_asked(fields, job.pending());
  const Asked& asked = known->second;
  job.request = asked.request;
  job.cpus = asked.cpus;
  job.gpus = asked.gpus;
  job.memory = asked.memory;
  job.gpu = asked.gpu;
  job.name = fields.get(kName);
  job.user = cut(fields.get(kUser), '(').first;
  job.account = fields.get(kAccount);
  job.partition = fields.get(kPartition);
  job.reason = fields.get(kReason);
  job.submitted = parse_time(fields.get(kSubmit));
  job.eligible = parse_time(fields.get(kEligible));
  // Until it happens, Slurm shows its own guess in these.
  if (!job.pending()) job.started = parse_time(fields.get(kStart));
  if (job.finished()) {
    job.ended = parse_time(fields.get(kEnd));
    job.exit_code = read_exit_code(fields.get(kExitCode));
  }
  if (const auto limit = parse_duration(fields.get(kTimeLimit))) job.time_limit = *limit;
  job.nodes = fields.get(kNodeList);
  job.planned_nodes = fields.get(kPlannedNodes);
  job.constraint = fields.get(kConstraint);
  job.dependency = plain_dependency(fields.get(kDependency));
  job.priority = to_integer(fields.get(kPriority));
  job.nice = static_cast<int>(to_integer(fields.get(kNice)).value_or(0));
  job.directory = fields.get(kDirectory);
  job.output = fields.get(kOutput);
  job.error = fields.get(kError);
  return job;
}

}  // namespace hetq
