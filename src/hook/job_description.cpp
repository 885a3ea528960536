#include "hook/job_description.hpp"

#include <fmt/format.h>

#include "model/hostlist.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

constexpr int64_t kLargestNumber = 10'000'000;
constexpr std::string_view kNoteMark = "hetq:";

template <typename Member>
struct FieldOf {
  HookField field;
  Member Request::* member;
};

constexpr auto kGpuFields =
    std::to_array<FieldOf<GresAsks>>({{"tres_per_job", &Request::gpus},
                                      {"tres_per_node", &Request::gpus_per_node},
                                      {"tres_per_socket", &Request::gpus_per_socket},
                                      {"tres_per_task", &Request::gpus_per_task}});

constexpr auto kCountFields =
    std::to_array<FieldOf<std::optional<int>>>({{"min_nodes", &Request::min_nodes},
                                                {"max_nodes", &Request::max_nodes},
                                                {"num_tasks", &Request::tasks},
                                                {"ntasks_per_node", &Request::tasks_per_node},
                                                {"ntasks_per_tres", &Request::tasks_per_gpu},
                                                {"cpus_per_task", &Request::cpus_per_task},
                                                {"pn_min_cpus", &Request::min_cpus},
                                                {"sockets_per_node", &Request::sockets_per_node},
                                                {"threads_per_core", &Request::threads_per_core}});

constexpr auto kNoteParts = std::to_array<std::pair<std::string_view, std::string JobNote::*>>(
    {{"constraint", &JobNote::constraint},
     {"prefer", &JobNote::prefer},
     {"exclude", &JobNote::exclude},
     {"given", &JobNote::given}});

bool is_gpu(const GresAsk& ask) { return cut(ask.type, ':').first == "gpu"; }

/// From "gres:gpu:4".
std::optional<int64_t> per_gpu(std::string_view text) {
  for (const GresAsk& ask : parse_gres(text).value_or(GresAsks())) {
    if (is_gpu(ask) && ask.count > 0) return std::min<int64_t>(ask.count, INT32_MAX);
  }
  return std::nullopt;
}

Status read_gres(const JobDescription& job, Request& request) {
  for (const auto& [field, list] : kGpuFields) {
    for (GresAsk& ask :
         job.text(field).empty() ? GresAsks() : HETQ_TRY(parse_gres(job.text(field)))) {
      if (is_gpu(ask) && ask.count > kLargestNumber) return bad_input("that is too many GPUs", "");
      request.no_gpus |= is_gpu(ask) && ask.count == 0;
      if (ask.count == 0 || ask.type == "none") continue;
      if (is_gpu(ask)) {
        (request.*list).push_back({std::string(cut(ask.type, ':').second), ask.count});
      } else if (list == &Request::gpus_per_node) {
        request.other_gres.push_back(std::move(ask));
      }
    }
  }
  request.no_gpus &= !request.wants_gpus();
  return {};
}

/// `written` with other GPUs in it.
std::string with_gpus(std::string_view written, const GresAsks& gpus, std::string_view prefix) {
  Strings items = split_list(written);
  std::erase_if(items, [](const std::string& item) {
    return std::ranges::any_of(parse_gres(item).value_or(GresAsks()), is_gpu);
  });
  for (const GresAsk& ask : gpus) {
    items.push_back(fmt::format("{}gpu{}{}{}{}", prefix, ask.type.empty() ? "" : ":", ask.type,
                                written.contains("=") ? '=' : ':', ask.count));
  }
  return join(items, ",");
}

}  // namespace

std::optional<int64_t> JobDescription::number(HookField field) const {
  constexpr int64_t kUnset16 = 0xfffe;
  constexpr int64_t kUnset32 = 0xfffffffe;
  // From Lua 5.3, a whole number may end in ".0".
  const auto value = to_integer(cut(text(field), '.').first);
  const bool is_short = !kHookFields[field.index].starts_with("time") &&
                        !kHookFields[field.index].starts_with("min_mem");
  if (!(value >= 0 && value < kUnset32) || text(field).contains("e") ||
      (is_short && (*value | 1) == kUnset16 + 1))
    return std::nullopt;
  return value;
}

bool JobDescription::has(HookField field) const {
  const bool is_number =
      field.index >= HookField("min_nodes").index && field.index <= HookField("shared").index;
  return is_number ? number(field).has_value() : values[field.index].has_value();
}

Result<Request> request_in(const JobDescription& job) {
  Request request{
      .exclusive = job.number("shared") == 0,
      .constraint = std::string(job.text("features")),
      .prefer = std::string(job.text("prefer")),
      .partitions = split_list(job.text("partition")),

      .account = lower(job.text(job.has("account") ? HookField("account") : "default_account")),
      .qos = std::string(job.text(job.has("qos") ? HookField("qos") : "default_qos"))};
  request.nodelist = HETQ_TRY(expand_hosts(job.text("req_nodes")));
  HETQ_TRY(read_gres(job, request));
  for (const auto& [field, count] : kCountFields) {
    if (job.number(field) > 0)
      request.*count = static_cast<int>(std::min(*job.number(field), kLargestNumber));
  }
  if (request.min_cpus <= request.cpus_per_task.value_or(1)) request.min_cpus.reset();
  if (request.max_nodes && request.max_nodes < request.min_nodes)
    request.max_nodes = request.min_nodes;
  if (const auto cpus = per_gpu(job.text("cpus_per_tres")))
    request.cpus_per_gpu = static_cast<int>(std::min(*cpus, kLargestNumber));
  // The plugin does not show --overcommit, but such a job asks for fewer CPUs than its tasks would.
  request.overcommit = job.has("min_cpus") && job.number("min_cpus") < request.tasks;
  if (const auto mib = job.number("min_mem_per_node")) request.memory = Bytes::mib(*mib);
  if (const auto mib = job.number("min_mem_per_cpu"); mib > 0)
    request.memory_per_cpu = Bytes::mib(*mib);
  if (const auto mib = per_gpu(job.text("mem_per_tres"))) request.memory_per_gpu = Bytes::mib(*mib);
  if (job.number("time_limit") > 0)
    request.time_limit = std::chrono::minutes(*job.number("time_limit"));
  if (job.number("time_min") > 0) request.min_time = std::chrono::minutes(*job.number("time_min"));
  return request;
}

JobDescription after_update(const JobDescription& job, const JobDescription& update) {
  JobDescription merged = job;
  // Its tasks are not shown, but their CPUs are.
  if (!job.has("tres_per_task") && !job.has("cpus_per_tres") && job.has("min_cpus"))
    merged.set("num_tasks", job.text("min_cpus"));
  const auto take = [&](HookField field) {
    if (update.has(field)) merged.set(field, update.text(field));
  };
  for (const auto& entry : kGpuFields) take(entry.field);
  for (const HookField field : std::initializer_list<HookField>{
           "features", "prefer", "partition", "account", "qos", "req_nodes", "exc_nodes",
           "min_nodes", "max_nodes", "min_mem_per_node", "time_limit"})
    take(field);
  return merged;
}

FieldChanges changed_fields(const JobDescription& job, const Request& before, const Request& after,
                            std::string_view gres_prefix) {
  FieldChanges changes = {{"features", after.constraint}};
  if (!before.prefer.empty()) changes.emplace_back("prefer", after.prefer);
  if (after.partitions != before.partitions)
    changes.emplace_back("partition", join(after.partitions, ","));
  if (after.nodelist != before.nodelist)
    changes.emplace_back("req_nodes", fold_hosts(after.nodelist));
  if (after.min_nodes != before.min_nodes || after.max_nodes != before.max_nodes) {
    changes.emplace_back("min_nodes", std::to_string(after.min_nodes.value_or(1)));
    changes.emplace_back("max_nodes", std::to_string(after.max_nodes.value_or(1)));
  }
  for (const auto& [field, list] : kGpuFields) {
    if (after.*list != before.*list)
      changes.emplace_back(kHookFields[field.index],
                           with_gpus(job.text(field), after.*list, gres_prefix));
  }
  return changes;
}

JobNote JobNote::read(std::string_view comment) {
  JobNote note;
  if (!comment.contains(kNoteMark)) return note;
  for (const std::string_view part :
       split(comment.substr(comment.find(kNoteMark) + kNoteMark.size()), ';')) {
    for (const auto& [name, member] : kNoteParts) {
      if (cut(part, '=').first == name) note.*member = cut(part, '=').second;
    }
  }
  return note;
}

std::string JobNote::added_to(std::string_view comment) const {
  Strings parts;
  for (const auto& [name, member] : kNoteParts) {
    if (!(this->*member).empty())
      parts.push_back(fmt::format("{}={}", name, printable(this->*member)));
  }
  const std::string_view others = trim(comment.substr(0, comment.find(kNoteMark)));
  if (parts.empty()) return std::string(others);
  return fmt::format("{}{}{}{}", others, others.empty() ? "" : " ", kNoteMark, join(parts, ";"));
}

}  // namespace hetq
