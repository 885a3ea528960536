#include "engine/local/environment.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <numeric>

#include "model/hostlist.hpp"

namespace hetq {
namespace {

/// An inherited one of these would be wrong. The vendors' index into each other's lists, so one
/// could even hide the job's own GPUs.
constexpr auto kNeverInherited = std::to_array<std::string_view>(
    {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
     "ZE_AFFINITY_MASK", "HETQ_GPU", "HETQ_TARGET", "HETQ_GPU_SHARE_MIB", "HETQ_STAND_IN",
     "SLURM_GPUS_ON_NODE", "SLURM_STEP_GPUS", "SLURM_TASK_PID"});

class Variables {
 public:
  void set(std::string_view name, std::string_view value) {
    names_.push_back(name);
    std::string& entry = entries_.emplace_back();
    entry.reserve(name.size() + 1 + value.size());
    entry.append(name).append("=").append(value);
  }
  void set(std::string_view name, int64_t value) { set(name, std::to_string(value)); }
  void set_if(std::string_view name, std::string_view value) {
    if (!value.empty()) set(name, value);
  }
  void set_if(std::string_view name, std::optional<int64_t> value) {
    if (value) set(name, *value);
  }

  /// With those of `inherited` that are not replaced.
  Strings over(const Strings& inherited) {
    std::ranges::sort(names_);
    const auto is_own = [&](std::string_view name) {
      return std::ranges::binary_search(names_, name);
    };
    bool has_temporary = false;
    for (const std::string& entry : inherited) {
      const std::string_view name = cut(entry, '=').first;
      has_temporary |= name == "TMPDIR";
      if (!is_own(name) && !contains(kNeverInherited, name)) entries_.push_back(entry);
    }
    if (!has_temporary) entries_.emplace_back("TMPDIR=/tmp");
    return std::move(entries_);
  }

 private:
  std::vector<std::string_view> names_;
  Strings entries_;
};

/// Slurm's "4(x2),1".
template <typename Item>
std::string run_lengths(const std::vector<Item>& items, int Item::* count) {
  Strings runs;
  for (size_t first = 0, end = 0; first < items.size(); first = end) {
    while (end < items.size() && items[end].*count == items[first].*count) ++end;
    runs.push_back(std::to_string(items[first].*count));
    if (end - first > 1) runs.back() += fmt::format("(x{})", end - first);
  }
  return join(runs, ",");
}

std::string gres_text(const GresAsks& asks) {
  Strings items;
  for (const GresAsk& ask : asks)
    items.push_back(fmt::format("{}{}{}", ask.type, ask.type.empty() ? "" : ":", ask.count));
  return join(items, ",");
}

std::optional<int64_t> in_mib(std::optional<Bytes> size) {
  return size ? std::optional(size->in_mib()) : std::nullopt;
}

void add_job(const Assignment& job, const JobOptions& options, Variables& out) {
  const JobRecord& record = job.job;
  const Run& run = record.run;
  const int64_t id = raw_id(job.spec, record);
  for (const auto* name : {"HETQ_JOB_ID", "SLURM_JOB_ID", "SLURM_JOBID"}) out.set(name, id);
  const std::string nodes = node_list(run);
  for (const auto* name : {"SLURM_JOB_NODELIST", "SLURM_NODELIST"}) out.set(name, nodes);
  out.set(kKeeperVariable, job.where.keeper_folder);
  out.set("SLURM_CLUSTER_NAME", job.where.cluster);
  out.set("SLURM_JOB_NAME", options.control.name);
  out.set("SLURM_JOB_NUM_NODES", std::ssize(run.nodes));
  out.set("SLURM_JOB_CPUS_PER_NODE", run_lengths(run.nodes, &NodeGrant::cpus));
  out.set("SLURM_JOB_PARTITION", run.partition);
  const Request& request = options.request;
  out.set_if("SLURM_JOB_ACCOUNT", request.account);
  out.set_if("SLURM_JOB_QOS",
             request.qos.empty() && !request.account.empty() ? "normal" : request.qos);
  out.set_if("SLURM_JOB_RESERVATION", request.reservation);
  if (record.restarts > 0) out.set("SLURM_RESTART_COUNT", record.restarts);
  if (record.task == kNoTask) return;
  out.set("SLURM_ARRAY_JOB_ID", number_of(record.family));
  out.set("SLURM_ARRAY_TASK_ID", record.task);
  out.set("SLURM_ARRAY_TASK_COUNT", job.spec.array.count);
  out.set("SLURM_ARRAY_TASK_MIN", job.spec.array.first);
  out.set("SLURM_ARRAY_TASK_MAX", job.spec.array.last);
  out.set("SLURM_ARRAY_TASK_STEP", job.spec.array.step);
}

void add_request(const Request& request, Variables& out) {
  out.set_if("SLURM_CPUS_PER_TASK", request.cpus_per_task);
  out.set_if("SLURM_CPUS_PER_GPU", request.cpus_per_gpu);
  out.set_if("SLURM_NTASKS_PER_NODE", request.tasks_per_node);
  out.set_if("SLURM_NTASKS_PER_GPU", request.tasks_per_gpu);
  out.set_if("SLURM_GPUS", gres_text(request.gpus));
  out.set_if("SLURM_GPUS_PER_NODE", gres_text(request.gpus_per_node));
  out.set_if("SLURM_GPUS_PER_TASK", gres_text(request.gpus_per_task));
  if (request.overcommit) out.set("SLURM_OVERCOMMIT", 1);
}

/// An empty list hides the vendor's GPUs. AMD's and Intel's runtimes may read that as "all".
void show_gpus(std::string_view vendor, const Strings& selectors, Variables& out) {
  const std::string list = join(selectors, ",");
  if (vendor == "nvidia") out.set("CUDA_VISIBLE_DEVICES", list);
  if (vendor == "amd") out.set("ROCR_VISIBLE_DEVICES", list.empty() ? "-1" : list);
  if (vendor == "intel") out.set("ZE_AFFINITY_MASK", list.empty() ? "9999" : list);
  if (vendor != "intel" || list.empty()) return;
  out.set("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
  out.set("ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1");
}

/// `seen` are indices among the node's GPUs.
void add_hardware(const Surroundings& where, const NodeGrant& node, const std::vector<int>& seen,
                  Variables& out) {
  const bool confined = !where.cgroups.devices.empty();
  std::map<std::string, Strings> by_vendor;
  Strings models;
  Strings targets;
  for (const int index : seen) {
    const GrantedGpu& gpu = node.gpus[static_cast<size_t>(index)];
    // A runtime that goes by position counts only the GPUs that it can open.
    const bool renumbered = confined && to_integer(gpu.selector);
    const auto before = std::ranges::count_if(node.gpus, [&](const GrantedGpu& other) {
      return other.vendor == gpu.vendor && other.number < gpu.number;
    });
    by_vendor[gpu.vendor].push_back(renumbered ? std::to_string(before) : gpu.selector);
    add_unique(models, gpu.model);
    if (!gpu.target.empty()) add_unique(targets, gpu.target);
  }
  // HIP obeys CUDA's variable too.
  const bool has_amd = by_vendor.contains("amd");
  for (const std::string& vendor : where.real_vendors) {
    if ((seen.empty() || !confined) && !(has_amd && vendor == "nvidia")) by_vendor[vendor];
  }
  for (const std::string& vendor : seen.empty() ? where.stand_in_vendors : Strings())
    by_vendor[vendor];
  for (const auto& [vendor, selectors] : by_vendor) show_gpus(vendor, selectors, out);
  out.set_if("HETQ_GPU", join(models, ","));
  out.set_if("HETQ_TARGET", join(targets, ","));
  out.set_if("HETQ_ARCH", node.arch);
  if (node.vram > Bytes()) out.set("HETQ_GPU_SHARE_MIB", node.vram.in_mib());
  if (!models.empty() && models.front().ends_with("(stand-in)")) out.set("HETQ_STAND_IN", 1);
}

std::string gpu_numbers(const NodeGrant& node, const std::vector<int>& indices) {
  Strings numbers;
  for (const int index : indices)
    numbers.push_back(std::to_string(node.gpus[static_cast<size_t>(index)].number));
  return join(numbers, ",");
}

void add_process(const Assignment& job, const NodeGrant& node, int cpus, size_t gpus,
                 Variables& out) {
  out.set("SLURMD_NODENAME", node.name);
  out.set("SLURM_TOPOLOGY_ADDR", node.name);
  out.set("SLURM_TOPOLOGY_ADDR_PATTERN", "node");
  out.set("SLURM_JOB_UID", job.spec.owner.uid);
  out.set("SLURM_JOB_GID", job.spec.owner.gid);
  out.set("SLURM_JOB_USER", job.spec.owner.user);
  out.set("SLURM_PRIO_PROCESS", 0);
  out.set("SLURM_CPUS_ON_NODE", cpus);
  if (gpus > 0) out.set("SLURM_GPUS_ON_NODE", static_cast<int64_t>(gpus));
}

/// With GPUs counted by the task, each task sees only its own.
std::vector<int> gpus_of_task(const Request& asked, const TaskSeat& seat) {
  const std::vector<int>& all = seat.node.gpus;
  const int64_t each = total(asked.gpus_per_task);
  if (all.empty() || (each == 0 && !asked.tasks_per_gpu)) return all;
  const int64_t first = each > 0 ? seat.local_task * each : seat.local_task / *asked.tasks_per_gpu;
  std::vector<int> own;
  for (int64_t i = first; i < first + std::max<int64_t>(each, 1); ++i)
    own.push_back(all[static_cast<size_t>(i) % all.size()]);
  return own;
}

}  // namespace

Strings script_environment(const Assignment& job, const JobOptions& options,
                           const Strings& inherited) {
  const Run& run = job.job.run;
  const Request& request = options.request;
  const NodeGrant& first = run.nodes.front();
  std::vector<int> gpus(first.gpus.size());
  std::iota(gpus.begin(), gpus.end(), 0);
  Variables out;
  add_job(job, options, out);
  add_request(request, out);
  out.set_if("SLURM_MEM_PER_NODE", in_mib(request.memory));
  out.set_if("SLURM_MEM_PER_CPU", in_mib(request.memory_per_cpu));
  out.set_if("SLURM_MEM_PER_GPU", in_mib(request.memory_per_gpu));
  out.set("SLURM_NNODES", std::ssize(run.nodes));
  out.set("SLURM_TASKS_PER_NODE", run_lengths(run.nodes, &NodeGrant::tasks));
  if (request.tasks || request.tasks_per_node || request.tasks_per_gpu) {
    for (const auto* name : {"SLURM_NTASKS", "SLURM_NPROCS"})
      out.set(name, size_of(job.spec, job.job).tasks);
  }
  const bool batch = job.spec.mode == Mode::kBatch;
  // On a cluster, an allocation's command stays on the login node, which has no GPUs.
  add_hardware(job.where, first, batch || !job.where.rehearsal ? gpus : std::vector<int>(), out);
  if (!batch) return out.over(inherited);
  add_process(job, first, first.cpus, gpus.size(), out);
  for (const auto* name : {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS"})
    out.set(name, 0);
  out.set_if("SLURM_JOB_GPUS", gpu_numbers(first, gpus));
  out.set("ENVIRONMENT", "BATCH");
  out.set("HOSTNAME", first.name);
  out.set("PWD", job.spec.directory);
  return out.over(inherited);
}

Strings task_environment(const Assignment& job, const JobOptions& options, const Request& asked,
                         const TaskSeat& seat, const Strings& inherited) {
  const std::vector<StepNode>& nodes = seat.step.nodes;
  const NodeGrant& node = job.job.run.nodes[static_cast<size_t>(seat.node.node)];
  Variables out;
  add_job(job, options, out);
  add_request(asked, out);
  add_hardware(job.where, node, gpus_of_task(asked, seat), out);
  add_process(job, node, seat.node.cpus, seat.node.gpus.size(), out);
  const int tasks = std::accumulate(nodes.begin(), nodes.end(), 0,
                                    [](int sum, const StepNode& each) { return sum + each.tasks; });
  for (const auto* name : {"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS"})
    out.set(name, tasks);
  for (const auto* name : {"SLURM_NNODES", "SLURM_STEP_NUM_NODES"})
    out.set(name, std::ssize(nodes));
  for (const auto* name : {"SLURM_STEP_ID", "SLURM_STEPID"}) out.set(name, seat.step.id);
  for (const auto* name : {"SLURM_TASKS_PER_NODE", "SLURM_STEP_TASKS_PER_NODE"})
    out.set(name, run_lengths(nodes, &StepNode::tasks));
  out.set("SLURM_STEP_NODELIST", step_node_list(job.job.run, seat.step));
  out.set_if("SLURM_STEP_GPUS", gpu_numbers(node, seat.node.gpus));
  out.set("SLURM_PROCID", seat.task);
  out.set("SLURM_LOCALID", seat.local_task);
  out.set("SLURM_NODEID", seat.index_in_step);
  std::vector<int> neighbours(static_cast<size_t>(seat.node.tasks));
  std::iota(neighbours.begin(), neighbours.end(), seat.task - seat.local_task);
  out.set("SLURM_GTIDS", fmt::format("{}", fmt::join(neighbours, ",")));
  out.set("SLURM_LAUNCH_NODE_IPADDR", "127.0.0.1");
  return out.over(inherited);
}

std::string step_node_list(const Run& run, const Step& step) {
  Strings names;
  for (const StepNode& node : step.nodes)
    names.push_back(run.nodes[static_cast<size_t>(node.node)].name);
  return fold_hosts(names);
}

}  // namespace hetq
