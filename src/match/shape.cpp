#include "match/shape.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

int as_count(int64_t value) { return static_cast<int>(std::min<int64_t>(value, INT_MAX)); }

/// The task count that sbatch itself settles on.
std::optional<int64_t> written_tasks(const Request& request) {
  if (request.tasks) return request.tasks;
  const bool node_range = request.max_nodes && request.max_nodes != request.min_nodes;
  if (!request.tasks_per_node || node_range) return std::nullopt;
  const int nodes = std::max(request.min_nodes.value_or(1), as_count(std::ssize(request.nodelist)));
  return int64_t{nodes} * *request.tasks_per_node;
}

Status check_types(const Request& request) {
  bool untyped = false;
  for (const GresAsks* asks : request.gpu_lists()) {
    untyped |= std::ranges::any_of(*asks, [](const GresAsk& ask) { return ask.type.empty(); });
  }
  if (!untyped || request.gpu_types().empty()) return {};
  return bad_input(
      fmt::format("GPUs are asked for both as type {} and with no type", request.gpu_types()[0]),
      "Give the type in every GPU option, the script's too, or in none.");
}

Status check_multiple(int64_t whole, std::string_view whole_flag, int64_t part,
                      std::string_view part_flag) {
  if (whole == 0 || part == 0 || whole % part == 0) return {};
  return bad_input(
      fmt::format("{} ({}) is not a multiple of {} ({})", whole_flag, whole, part_flag, part),
      "Change one of them, or leave one out.");
}

Status check_agrees(std::optional<int64_t> written, std::string_view flag, int64_t whole,
                    int64_t part) {
  if (!written || whole == 0 || part == 0 || *written == whole / part) return {};
  return bad_input(
      fmt::format("the GPU counts make {} {}, but it is {}", flag, whole / part, *written),
      "Change one of them, or leave one out.");
}

Status check_gpu_counts(const Request& request) {
  const int64_t job = total(request.gpus);
  const int64_t node = total(per_node_asks(request));
  const int64_t socket = total(request.gpus_per_socket);
  const int64_t task = total(request.gpus_per_task);
  const auto tasks = written_tasks(request);
  HETQ_TRY(check_multiple(job, "--gpus", node, "the GPUs per node"));
  HETQ_TRY(check_multiple(job, "--gpus", task, "--gpus-per-task"));
  HETQ_TRY(check_multiple(node, "the GPUs per node", task, "--gpus-per-task"));
  HETQ_TRY(check_multiple(node, "the GPUs per node", socket, "--gpus-per-socket"));
  HETQ_TRY(check_multiple(tasks.value_or(0), "--ntasks", request.tasks_per_gpu.value_or(0),
                          "--ntasks-per-gpu"));
  HETQ_TRY(check_agrees(tasks, "--ntasks", job, task));
  HETQ_TRY(check_agrees(request.tasks_per_node, "--ntasks-per-node", node, task));
  if (socket > 0 && !request.sockets_per_node) {
    return bad_input("--gpus-per-socket needs --sockets-per-node",
                     "Add it, or use --gpus-per-node.");
  }
  if (task > 0 && job == 0 && !tasks) {
    return bad_input("--gpus-per-task needs a number of tasks", "Add --ntasks or --gpus.");
  }
  if (job == 0) return {};
  const int64_t nodes = std::min<int64_t>(request.min_nodes.value_or(1), tasks.value_or(INT_MAX));
  const int64_t most_nodes = node > 0 ? job / node : job;
  if (most_nodes < std::max(nodes, std::ssize(request.nodelist)) ||
      (node > 0 && most_nodes > request.max_nodes.value_or(INT_MAX))) {
    return bad_input(
        fmt::format("{} cannot be shared out over that number of nodes", counted(job, "GPU")),
        "Every node gets at least one GPU: make --gpus and --nodes agree.");
  }
  return {};
}

/// How a job's memory is counted. At most one of these is set.
JobDefaults memory_rule(const Request& request, const Partition* partition, bool has_gpus) {
  if (request.memory) return {.memory_per_node = request.memory};
  if (request.memory_per_cpu) return {.memory_per_cpu = request.memory_per_cpu};
  if (request.memory_per_gpu && has_gpus) return {.memory_per_gpu = request.memory_per_gpu};
  if (partition == nullptr) return {};
  const JobDefaults& defaults = partition->defaults;
  if (defaults.memory_per_gpu && has_gpus) return {.memory_per_gpu = defaults.memory_per_gpu};
  if (defaults.memory_per_cpu) return {.memory_per_cpu = defaults.memory_per_cpu};
  return {.memory_per_node = defaults.memory_per_node};
}

int64_t cpus_per_gpu(const Request& request, const Partition* partition) {
  if (request.cpus_per_gpu || request.cpus_per_task || partition == nullptr) {
    return request.cpus_per_gpu.value_or(0);
  }
  return partition->defaults.cpus_per_gpu.value_or(0);
}

int64_t cpus_for(const Request& request, const Partition* partition, int64_t tasks, int64_t gpus) {
  const int64_t for_tasks = (request.overcommit ? 1 : tasks) * request.cpus_per_task.value_or(1);
  int64_t cpus = std::max(
      {for_tasks, gpus * cpus_per_gpu(request, partition), int64_t{request.min_cpus.value_or(1)}});
  // Slurm meets MaxMemPerCPU by giving the job more CPUs.
  if (partition != nullptr && partition->max_memory_per_cpu && request.memory) {
    cpus =
        std::max(cpus, divide_up(request.memory->count(), partition->max_memory_per_cpu->count()));
  }
  return cpus;
}

Bytes memory_for(const JobDefaults& rule, const Hardware& hardware, int64_t cpus, int64_t gpus) {
  const Bytes each = rule.memory_per_cpu.value_or(
      rule.memory_per_gpu.value_or(rule.memory_per_node.value_or(Bytes(-1))));
  if (each < Bytes()) return {};
  if (each == Bytes()) return hardware.memory;
  int64_t times = 1;
  if (rule.memory_per_cpu) times = cpus;
  if (rule.memory_per_gpu) times = gpus;
  return times > hardware.memory / each ? hardware.memory + Bytes::mib(1) : each * times;
}

int64_t unused_gpus(const Hardware& hardware, int set, const Usage& used, std::string_view type) {
  int64_t count = 0;
  for (size_t i = 0; i < hardware.gpus.size(); ++i) {
    if (set != Place::kAnySet && static_cast<size_t>(set) != i) continue;
    if (!type.empty() && hardware.gpus[i].type != type) continue;
    count += hardware.gpus[i].count - (i < used.gpus.size() ? used.gpus[i] : 0);
  }
  return count;
}

/// The GPUs there that the job may take, or zero if a type that it names is short.
int64_t eligible_gpus(const Shape& shape, const Hardware& hardware, int set, const Usage& used) {
  if (shape.typed_per_node.empty()) return unused_gpus(hardware, set, used, "");
  int64_t count = 0;
  for (const GresAsk& ask : shape.typed_per_node) {
    const int64_t of_type = unused_gpus(hardware, set, used, ask.type);
    if (of_type < ask.count) return 0;
    count += of_type;
  }
  return count;
}

bool has_other_gres(const Request& request, const Hardware& hardware) {
  return std::ranges::all_of(request.other_gres, [&](const GresAsk& ask) {
    const auto found = hardware.other_gres.find(ask.type);
    return found != hardware.other_gres.end() && found->second >= ask.count;
  });
}

}  // namespace

Status check_counts(const Request& request) {
  if (request.max_nodes && std::ssize(request.nodelist) > *request.max_nodes) {
    return bad_input(fmt::format("--nodelist names {} nodes, but --nodes allows {}",
                                 request.nodelist.size(), *request.max_nodes),
                     "The job gets every node in --nodelist: raise --nodes, or name fewer.");
  }
  if (request.cpus_per_gpu && request.cpus_per_task && request.wants_gpus()) {
    return bad_input("--cpus-per-gpu and --cpus-per-task exclude each other", "Leave one out.");
  }
  if (request.tasks_per_gpu && (request.tasks_per_node || !request.gpus_per_task.empty() ||
                                !request.gpus_per_socket.empty())) {
    return bad_input("--ntasks-per-gpu excludes --ntasks-per-node and GPUs per task or socket",
                     "Leave one out.");
  }
  const Shape shape(request);
  if (request.gpu_share && (std::max(shape.gpus, shape.gpus_per_node) > 1 || shape.min_nodes > 1 ||
                            request.no_gpus || request.gpu_share == Bytes())) {
    return bad_input("--share-gpu asks for a part of one GPU",
                     "Give a size such as 10G, and leave the GPU and node counts out.");
  }
  HETQ_TRY(check_types(request));
  return check_gpu_counts(request);
}

Shape::Shape(const Request& request)
    : min_nodes(std::max(request.min_nodes.value_or(1), as_count(std::ssize(request.nodelist)))),
      max_nodes(request.max_nodes.value_or(INT_MAX)),
      tasks(written_tasks(request).value_or(0)),
      gpus(total(request.gpus)) {
  const int64_t per_task = total(request.gpus_per_task);
  const int64_t per_node = total(per_node_asks(request));
  if (per_task > 0 && tasks == 0) tasks = gpus / per_task;
  if (per_task > 0) gpus = std::max(gpus, tasks * per_task);
  if (request.tasks_per_gpu && gpus == 0 && per_node == 0) gpus = tasks / *request.tasks_per_gpu;
  if (request.tasks_per_gpu && tasks == 0) tasks = gpus * *request.tasks_per_gpu;
  if (tasks > 0) {
    max_nodes = std::min(max_nodes, as_count(tasks));
    min_nodes = std::min(min_nodes, as_count(tasks));
  }
  if (gpus > 0 && per_node > 0) min_nodes = std::max(min_nodes, as_count(gpus / per_node));
  if (gpus > 0) {
    max_nodes =
        std::min(max_nodes, std::max(min_nodes, as_count(gpus / std::max<int64_t>(per_node, 1))));
  }
  const int64_t tasks_on_node = request.tasks ? 1 : request.tasks_per_node.value_or(1);
  gpus_per_node = std::max({per_node, per_task * tasks_on_node, std::min<int64_t>(gpus, 1),
                            total(request.gpus_per_socket) * request.sockets_per_node.value_or(1)});
  for (const std::string& type : request.gpu_types()) {
    const auto ask = std::ranges::find(per_node_asks(request), type, &GresAsk::type);
    const auto in_job = std::ranges::find(request.gpus, type, &GresAsk::type);
    int64_t least = max_nodes == 1 && in_job != request.gpus.end() ? in_job->count : 1;
    if (ask != per_node_asks(request).end()) least = ask->count;
    typed_per_node.push_back({type, least});
  }
}

Capacity capacity_of(const Request& request, const Shape& shape, const Hardware& hardware, int set,
                     const Usage& used, const Partition* partition) {
  int64_t gpus = shape.gpus_per_node > 0 ? eligible_gpus(shape, hardware, set, used) : 0;
  if (gpus < shape.gpus_per_node) return {Shortage::kGpus};
  if (request.gpu_share && set != Place::kAnySet &&
      *request.gpu_share > shareable(*hardware.gpus[static_cast<size_t>(set)].model)) {
    return {Shortage::kGpus};
  }
  if (!has_other_gres(request, hardware)) return {Shortage::kGres};

  int64_t cpus = request.exclusive && used.cpus > 0 ? 0 : hardware.cpus - used.cpus;
  if (request.threads_per_core) {
    if (*request.threads_per_core > hardware.threads_per_core) return {Shortage::kCpus};
    cpus = cpus / hardware.threads_per_core * *request.threads_per_core;
  }
  Bytes memory = hardware.memory - used.memory;
  if (partition != nullptr) {
    cpus = std::min<int64_t>(cpus, partition->max_cpus_per_node.value_or(INT_MAX));
    memory = std::min(memory, partition->max_memory_per_node.value_or(memory));
  }
  const int64_t least_cpus =
      cpus_for(request, partition, request.tasks_per_node.value_or(1), shape.gpus_per_node);
  if (cpus < least_cpus) return {Shortage::kCpus};
  const JobDefaults rule = memory_rule(request, partition, gpus > 0);
  if (memory < memory_for(rule, hardware, least_cpus, shape.gpus_per_node)) {
    return {Shortage::kMemory};
  }

  if (rule.memory_per_cpu > Bytes()) cpus = std::min(cpus, memory / *rule.memory_per_cpu);
  if (rule.memory_per_gpu > Bytes()) gpus = std::min(gpus, memory / *rule.memory_per_gpu);
  if (const int64_t each = cpus_per_gpu(request, partition); each > 0) {
    gpus = std::min(gpus, cpus / each);
  }
  if (!per_node_asks(request).empty()) gpus = shape.gpus_per_node;
  int64_t tasks = request.overcommit ? INT_MAX : cpus / request.cpus_per_task.value_or(1);
  tasks = std::min<int64_t>(tasks, request.tasks_per_node.value_or(INT_MAX));
  if (const int64_t each = total(request.gpus_per_task); each > 0) {
    tasks = std::min(tasks, gpus / each);
  }
  if (request.tasks_per_gpu && gpus > 0) tasks = std::min(tasks, gpus * *request.tasks_per_gpu);
  return {Shortage::kNone, gpus, tasks};
}

Usage usage_on(const Request& request, const Hardware& hardware, const Partition& partition,
               int64_t tasks, int64_t gpus) {
  // Cores are given whole.
  const int threads = hardware.threads_per_core;
  const int64_t cores = divide_up(cpus_for(request, &partition, tasks, gpus),
                                  std::min(threads, request.threads_per_core.value_or(threads)));
  const int64_t cpus = request.exclusive ? hardware.cpus : cores * threads;
  const Bytes memory = memory_for(memory_rule(request, &partition, gpus > 0), hardware, cpus, gpus);
  return {as_count(cpus), std::min(memory, hardware.memory)};
}

const GresAsks& per_node_asks(const Request& request) {
  return request.gres_gpus.empty() ? request.gpus_per_node : request.gres_gpus;
}

Bytes shareable(const GpuModel& model) {
  constexpr int64_t kPercent = 95;
  return Bytes::mib(model.least_memory().in_mib() * kPercent / 100);
}

}  // namespace hetq
