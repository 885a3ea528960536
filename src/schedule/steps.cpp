#include "schedule/steps.hpp"

#include <fmt/format.h>

#include <numeric>

#include "match/shape.hpp"

namespace hetq {
namespace {

Failure too_many_cpus() {
  return answer_no("More processors requested than permitted",
                   "A step can have only what its job has; --overcommit lets tasks share CPUs.");
}

Failure too_many_gpus() {
  return answer_no("Invalid generic resource (gres) specification",
                   "A step can have only the GPUs that its job has.");
}

/// The most tasks that fit in a node's free part.
int room_for_tasks(const Request& request, const StepNode& free) {
  constexpr int kMostTasksPerNode = 512;  // Slurm's default.
  int64_t tasks =
      request.overcommit ? kMostTasksPerNode : free.cpus / request.cpus_per_task.value_or(1);
  if (const int64_t each = total(request.gpus_per_task); each > 0)
    tasks = std::min(tasks, std::ssize(free.gpus) / each);
  return static_cast<int>(std::min<int64_t>(tasks, request.tasks_per_node.value_or(INT_MAX)));
}

/// Cuts each node's free GPUs down to those that the step takes.
Status deal_gpus(const Request& request, std::vector<StepNode>& nodes) {
  const int64_t per_node =
      std::max<int64_t>(total(per_node_asks(request)), request.gpus.empty() ? 0 : 1);
  int64_t rest = total(request.gpus) - per_node * std::ssize(nodes);
  for (StepNode& node : nodes) {
    const int64_t least = std::max(per_node, total(request.gpus_per_task) * node.tasks);
    if (least > std::ssize(node.gpus)) return too_many_gpus();
    rest -= least - per_node;
    const int64_t more = std::clamp<int64_t>(rest, 0, std::ssize(node.gpus) - least);
    rest -= more;
    node.gpus.resize(static_cast<size_t>(least + more));
  }
  if (rest > 0) return too_many_gpus();
  return {};
}

}  // namespace

std::vector<StepNode> StepBook::free_parts(const StepAsk& ask, bool idle) const {
  std::vector<StepNode> parts;
  const Strings types = ask.request.gpu_types();
  for (const JobNode& node : nodes_) {
    StepNode& part = parts.emplace_back(StepNode{static_cast<int>(parts.size()), 0, node.cpus});
    for (int gpu = 0; gpu < std::ssize(node.gpu_types); ++gpu) {
      if (types.empty() || contains(types, node.gpu_types[static_cast<size_t>(gpu)]))
        part.gpus.push_back(gpu);
    }
  }
  for (const auto& step : held_) {
    for (const StepNode& held : idle ? std::vector<StepNode>() : step.second) {
      StepNode& part = parts[static_cast<size_t>(held.node)];
      part.cpus -= held.cpus;
      std::erase_if(part.gpus, [&](int gpu) { return contains(held.gpus, gpu); });
    }
  }
  return parts;
}

Result<std::vector<StepNode>> StepBook::lay_out(const StepAsk& ask, bool idle) const {
  const Request& request = ask.request;
  const auto name = [&](const StepNode& part) {
    return nodes_[static_cast<size_t>(part.node)].name;
  };
  std::vector<StepNode> nodes = free_parts(ask, idle);
  std::erase_if(nodes, [&](const StepNode& part) {
    return contains(request.exclude, name(part)) ||
           (!request.nodelist.empty() && !contains(request.nodelist, name(part)));
  });
  if (nodes.size() < std::max<size_t>(1, request.nodelist.size()))
    return answer_no("Requested node configuration is not available", "Name only the job's nodes.");
  if (request.min_nodes > std::ssize(nodes)) {
    return answer_no(
        fmt::format("Only allocated {} nodes asked for {}", nodes.size(), *request.min_nodes), "");
  }
  int64_t count = std::min<int64_t>(request.max_nodes.value_or(INT_MAX), std::ssize(nodes));
  if (!request.gpus.empty()) count = std::min(count, total(request.gpus));
  const int64_t tasks = request.tasks.value_or(count * request.tasks_per_node.value_or(1));
  count = std::min(count, tasks);
  const bool whole = !ask.exact && !request.cpus_per_task;
  std::erase_if(nodes, [&](const StepNode& part) {
    const bool short_of_gpus = !idle && request.wants_gpus() && part.gpus.empty();
    return room_for_tasks(request, part) < 1 || short_of_gpus ||
           (whole && part.cpus < nodes_[static_cast<size_t>(part.node)].cpus);
  });
  if (std::ssize(nodes) < count)
    return request.gpus_per_task.empty() ? too_many_cpus() : too_many_gpus();
  // The first nodes that are large enough, or else the largest.
  const int64_t even = (tasks + count - 1) / count;
  std::ranges::stable_sort(nodes, std::greater<>(), [&](const StepNode& part) {
    return std::min<int64_t>(even, room_for_tasks(request, part));
  });
  nodes.resize(static_cast<size_t>(count));
  std::ranges::sort(nodes, {}, &StepNode::node);
  int64_t rest = tasks - count;
  for (StepNode& node : nodes) {
    const int64_t most = request.overcommit ? even : INT_MAX;
    node.tasks = 1 + static_cast<int>(
                         std::min({rest, most - 1, int64_t{room_for_tasks(request, node)} - 1}));
    rest -= node.tasks - 1;
    if (!whole) node.cpus = std::min(node.cpus, node.tasks * request.cpus_per_task.value_or(1));
  }
  if (rest > 0) return too_many_cpus();
  HETQ_TRY(deal_gpus(request, nodes));
  return nodes;
}

Result<std::optional<Step>> StepBook::open(const StepAsk& ask) {
  Result<std::vector<StepNode>> nodes = HETQ_TRY(lay_out(ask, true));
  if (!ask.overlap && !held_.empty()) nodes = lay_out(ask, false);
  if (!nodes) return std::nullopt;
  Step step{next_id_++, std::move(*nodes)};
  if (!ask.overlap) held_[step.id] = step.nodes;
  if (ask.request.wants_gpus() || ask.request.no_gpus) return step;
  for (StepNode& node : step.nodes) {
    node.gpus.resize(nodes_[static_cast<size_t>(node.node)].gpu_types.size());
    std::iota(node.gpus.begin(), node.gpus.end(), 0);
  }
  return step;
}

}  // namespace hetq
