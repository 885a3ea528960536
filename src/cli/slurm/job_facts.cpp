#include "cli/slurm/job_facts.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <array>

#include "slurmtext/control_text.hpp"

namespace hetq::slurm {
namespace {

constexpr auto kStates = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"PENDING", "PD"},      {"RUNNING", "R"},       {"SUSPENDED", "S"},
     {"COMPLETED", "CD"},    {"CANCELLED", "CA"},    {"FAILED", "F"},
     {"TIMEOUT", "TO"},      {"NODE_FAIL", "NF"},    {"PREEMPTED", "PR"},
     {"BOOT_FAIL", "BF"},    {"DEADLINE", "DL"},     {"OUT_OF_MEMORY", "OOM"},
     {"COMPLETING", "CG"},   {"CONFIGURING", "CF"},  {"RESIZING", "RS"},
     {"REQUEUED", "RQ"},     {"REQUEUE_HOLD", "RH"}, {"REVOKED", "RV"},
     {"SPECIAL_EXIT", "SE"}, {"STOPPED", "ST"}});

std::string gres_text(const GresAsks& asks) {
  Strings items;
  for (const GresAsk& ask : asks)
    items.push_back(
        fmt::format("gres:gpu:{}{}{}", ask.type, ask.type.empty() ? "" : ":", ask.count));
  return join(items, ",");
}

}  // namespace

JobFacts::JobFacts(const ListedJob& source, Time moment)
    : listed(source),
      spec(source.asked->spec),
      request(source.asked->options.request),
      control(source.asked->options.control),
      record(source.record),
      job(source.job()),
      size(size_of(spec, record)),
      now(moment) {}

Duration JobFacts::elapsed() const {
  return job.started ? std::max(Duration(0), job.ended.value_or(now) - *job.started) : Duration(0);
}

std::optional<Time> JobFacts::start() const {
  if (record.pending()) return control.begin > now ? control.begin : std::nullopt;
  return job.started ? job.started : job.ended;
}

std::optional<Time> JobFacts::end() const {
  if (job.ended || !start() || job.time_limit >= kForever) return job.ended;
  return *start() + *job.time_limit;
}

int64_t JobFacts::priority() const {
  return record.held != HeldBy::kNobody ? 0 : std::max<int64_t>(1, record.priority);
}

std::string JobFacts::reason() const {
  switch (record.outcome.state) {
    case JobState::kPending: return job.reason;
    case JobState::kFailed: return job.reason.empty() ? "NonZeroExitCode" : "JobLaunchFailure";
    case JobState::kTimeout: return "TimeLimit";
    case JobState::kOutOfMemory: return "OutOfMemory";
    case JobState::kNodeFail: return "NodeDown";
    default: return "None";
  }
}

std::string JobFacts::qos() const { return request.qos.empty() ? "normal" : request.qos; }

std::string JobFacts::tasks() const {
  const std::string_view text = cut(job.id.text(), '_').second;
  return std::string(text.starts_with('[') ? text.substr(1, text.size() - 2) : text);
}

std::string JobFacts::dependency() const {
  if (!job.reason.starts_with("Dependency") &&
      !(record.pending() && record.held != HeldBy::kNobody))
    return "";
  const char separator = control.after.any ? '?' : ',';
  const std::string text = dependency_text(control.after);
  Strings items;
  for (const std::string_view item : split(text, separator)) {
    if (!item.empty())
      items.push_back(fmt::format(
          "{}({})", item, job.reason == "DependencyNeverSatisfied" ? "failed" : "unfulfilled"));
  }
  return join(items, std::string(1, separator));
}

std::string JobFacts::memory() const {
  const Bytes each = request.memory.value_or(
      request.memory_per_cpu.value_or(Bytes::mib(size.memory.in_mib() / std::max(1, size.nodes))));
  return memory_flag(each);
}

std::string JobFacts::tres_per_node() const {
  return gres_text(request.gres_gpus.empty() ? request.gpus_per_node : request.gres_gpus);
}
std::string JobFacts::tres_per_job() const { return gres_text(request.gpus); }
std::string JobFacts::tres_per_task() const { return gres_text(request.gpus_per_task); }

std::string JobFacts::output_path() const {
  return job.output.empty() ? "" : expand_file_pattern(job.output, job);
}
std::string JobFacts::error_path() const {
  return job.error.empty() ? output_path() : expand_file_pattern(job.error, job);
}

std::string JobFacts::batch_host() const {
  return record.run.nodes.empty() ? "" : record.run.nodes.front().name;
}

bool JobFacts::on_any(const Strings& nodes) const {
  return std::ranges::any_of(record.run.nodes,
                             [&](const NodeGrant& node) { return contains(nodes, node.name); });
}

std::string tres_text(const Size& size, bool sorted) {
  Strings items = {fmt::format("cpu={}", size.cpus)};
  if (size.memory > Bytes()) items.push_back("mem=" + memory_flag(size.memory));
  items.insert(items.end(),
               {fmt::format("node={}", size.nodes), fmt::format("billing={}", size.cpus)});
  if (size.gpus > 0) items.push_back(fmt::format("gres/gpu={}", size.gpus));
  if (sorted) std::ranges::sort(items);
  return join(items, ",");
}

std::string exit_text(int wait_status) {
  return WIFSIGNALED(wait_status) ? fmt::format("0:{}", WTERMSIG(wait_status))
                                  : fmt::format("{}:0", WEXITSTATUS(wait_status));
}

std::string_view state_code(std::string_view state) {
  return std::ranges::find(kStates, state, [](auto& each) { return each.first; })->second;
}

Result<Strings> parse_states(const std::string& list) {
  Strings states;
  for (const std::string& item : split_list(list)) {
    const size_t before = states.size();
    for (const auto& [name, code] : kStates) {
      if (lower(item) == "all" || lower(item) == lower(name) || lower(item) == lower(code))
        states.emplace_back(name);
    }
    if (states.size() == before) return bad_input("Invalid job state specified: " + item, "");
  }
  return states;
}

}  // namespace hetq::slurm
