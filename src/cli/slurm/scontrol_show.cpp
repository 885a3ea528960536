#include "cli/slurm/scontrol_show.hpp"

#include <fmt/format.h>

#include "cli/console.hpp"
#include "cli/slurm/job_facts.hpp"
#include "cli/slurm/node_facts.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/control_text.hpp"
#include "sys/host.hpp"

namespace hetq::slurm {
namespace {

std::string record_text(Strings lines, const Arguments& arguments) {
  std::erase(lines, "");
  for (std::string& line : lines) line = printable(line);
  return arguments.has("oneliner") ? join(lines, " ") + "\n" : join(lines, "\n   ") + "\n\n";
}

std::string if_set(std::string_view key, const std::string& value) {
  return value.empty() ? "" : fmt::format("{}={}", key, value);
}

std::string or_unlimited(std::optional<int> count) {
  return count ? std::to_string(*count) : "UNLIMITED";
}

int printed(std::string_view text, int status = 0) {
  print(text);
  return status;
}

std::string grant_line(const NodeGrant& node) {
  std::map<std::string, std::vector<int>> by_type;
  for (const GrantedGpu& gpu : node.gpus) by_type[gpu.type].push_back(gpu.number);
  Strings gres;
  for (const auto& [type, numbers] : by_type)
    gres.push_back(fmt::format("gpu:{}{}{}(IDX:{})", type, type.empty() ? "" : ":", numbers.size(),
                               fold_ranges(numbers)));
  return fmt::format("  Nodes={} CPU_IDs={} Mem={} GRES={}", node.name,
                     node.cpu_ids.empty() ? "N/A" : fold_ranges(node.cpu_ids), node.memory.in_mib(),
                     join(gres, ","));
}

Strings job_lines(const JobFacts& j, bool details) {
  const Owner& owner = j.spec.owner;
  const bool batch = j.spec.mode == Mode::kBatch;
  std::string array = j.tasks().empty() ? ""
                                        : fmt::format("ArrayJobId={} ArrayTaskId={} ",
                                                      j.job.id.number(), j.tasks());
  if (j.control.throttle > 0) array += fmt::format("ArrayTaskThrottle={} ", j.control.throttle);
  Strings lines = {
      fmt::format("JobId={} {}JobName={}", j.job.raw_id, array, j.job.name),
      fmt::format("UserId={}({}) GroupId={}({}) MCS_label=N/A", owner.user, owner.uid, owner.group,
                  owner.gid),
      fmt::format("Priority={} Nice={} Account={} QOS={}", j.priority(), j.control.nice,
                  or_null(j.job.account), j.qos()),
      fmt::format("JobState={} Reason={} Dependency={}", j.job.state, j.reason(),
                  or_null(j.dependency())),
      fmt::format("Requeue={:d} Restarts={} BatchFlag={:d} Reboot=0 ExitCode={}", j.control.requeue,
                  j.record.restarts, batch, exit_text(j.record.outcome.wait_status)),
      fmt::format("RunTime={} TimeLimit={} TimeMin={}", duration_flag(j.elapsed()),
                  duration_flag(*j.job.time_limit),
                  j.request.min_time ? duration_flag(*j.request.min_time) : "N/A"),
      fmt::format("SubmitTime={} EligibleTime={}", time_text(j.job.submitted, ""),
                  time_text(std::max(j.control.begin, j.job.submitted), "")),
      fmt::format("StartTime={} EndTime={} Deadline=N/A", time_text(j.start(), "Unknown"),
                  time_text(j.end(), "Unknown")),
      fmt::format("Partition={} AllocNode:Sid={}:{}", j.job.partition, host_name(), j.spec.client),
      fmt::format("ReqNodeList={} ExcNodeList={}", or_null(fold_hosts(j.request.nodelist)),
                  or_null(fold_hosts(j.request.exclude))),
      "NodeList=" + j.job.nodes,
      if_set("BatchHost", j.batch_host()),
      fmt::format("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={} ReqB:S:C:T=0:0:*:*",
                  j.size.nodes, j.size.cpus, j.size.tasks, j.request.cpus_per_task.value_or(1)),
      "TRES=" + tres_text(j.size)};
  for (const NodeGrant& node : details ? j.record.run.nodes : std::vector<NodeGrant>())
    lines.push_back(grant_line(node));
  lines.insert(
      lines.end(),
      {fmt::format("MinCPUsNode={} MinMemory{}={} MinTmpDiskNode=0",
                   j.request.cpus_per_task.value_or(1), j.request.memory_per_cpu ? "CPU" : "Node",
                   j.memory()),
       fmt::format("Features={} DelayBoot=00:00:00", or_null(j.request.constraint)),
       if_set("Prefer", j.request.prefer), if_set("Reservation", j.request.reservation),
       fmt::format("OverSubscribe={} Contiguous=0 Licenses=(null) Network=(null)",
                   j.request.exclusive ? "NO" : "OK"),
       "Command=" + or_null(j.spec.command), "WorkDir=" + j.job.directory,
       if_set("Comment", j.control.comment), if_set("StdErr", batch ? j.error_path() : ""),
       if_set("StdIn", batch
                           ? (j.control.input.empty() ? "/dev/null"
                                                      : expand_file_pattern(j.control.input, j.job))
                           : ""),
       if_set("StdOut", batch ? j.output_path() : ""), if_set("TresPerJob", j.tres_per_job()),
       if_set("TresPerNode", j.tres_per_node()), if_set("TresPerTask", j.tres_per_task())});
  return lines;
}

Result<int> show_jobs(const std::optional<std::string>& name, const Arguments& arguments,
                      const Client& client) {
  const Time now = clock_now();
  const auto ids = job_ids(name.value_or(""));
  const auto jobs = ids ? fold_arrays(HETQ_TRY(client.list({*ids, {}, now - kMinJobAge})))
                        : std::vector<ListedJob>();
  if (jobs.empty() && !name) return printed("No jobs in the system\n");
  if (jobs.empty()) {
    say("slurm_load_jobs error: Invalid job id specified");
    return 1;
  }
  std::string text;
  for (const ListedJob& job : jobs)
    text += record_text(job_lines({job, now}, arguments.has("details")), arguments);
  return printed(text);
}

std::string tres_of(int cpus, Bytes memory, int64_t gpus, const std::string& between) {
  return fmt::format("cpu={},mem={}{}{}", cpus, memory_flag(memory), between,
                     gpus > 0 ? fmt::format(",gres/gpu={}", gpus) : "");
}

Strings node_lines(const NodeFacts& n, const std::vector<const Partition*>& partitions,
                   bool details) {
  const Hardware& hardware = n.hardware;
  const Usage& used = n.node.used;
  Strings names;
  for (const Partition* partition : partitions) names.push_back(partition->name);
  const Outage& service = n.status.service;
  const std::string signature =
      service.since ? fmt::format(" [{}@{}]", service.user, time_text(service.since, "")) : "";
  Strings drained;
  for (const GpuNote& note : n.node.gpu_notes)
    drained.push_back(fmt::format("GPU {}: {}", note.number, note.reason));
  return {fmt::format("NodeName={} Arch={} CoresPerSocket={} ", n.node.name,
                      hardware.host.arch.empty() ? host_arch() : hardware.host.arch, n.cores()),
          fmt::format("CPUAlloc={0} CPUEfctv={1} CPUTot={1} CPULoad=N/A", used.cpus, hardware.cpus),
          "AvailableFeatures=" + n.features(),
          "ActiveFeatures=" + n.features(),
          "Gres=" + n.gres(),
          details ? "GresDrain=N/A" : "",
          details ? "GresUsed=" + n.gres_used() : "",
          fmt::format("NodeAddr=127.0.0.1 NodeHostName={} Version={}", n.node.name, kVersion),
          fmt::format("RealMemory={} AllocMem={} FreeMem={} Sockets=1 Boards=1",
                      hardware.memory.in_mib(), used.memory.in_mib(),
                      (hardware.memory - used.memory).in_mib()),
          fmt::format("State={} ThreadsPerCore={} TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A",
                      n.full_state(), hardware.threads_per_core),
          fmt::format("Partitions={} ", join(names, ",")),
          "CfgTRES=" + tres_of(hardware.cpus, hardware.memory, n.node.gpus_held(),
                               fmt::format(",billing={}", hardware.cpus)),
          "AllocTRES=" + (used.cpus > 0
                              ? tres_of(used.cpus, used.memory, std::ssize(n.status.busy_gpus), "")
                              : ""),
          n.out() ? "Reason=" + n.reason() + signature : "",
          if_set("Comment", join(drained, "; "))};
}

int show_nodes(const std::optional<std::string>& name, const LocalCluster& local,
               const Arguments& arguments) {
  const auto partitions = local.cluster.partitions_by_node();
  const auto index = local.cluster.node_index();
  std::string text;
  for (const std::string& each : name ? expand_hosts(*name).value_or(Strings{*name})
                                      : local.cluster.node_names(queued_nodes(local.cluster))) {
    const auto node = index.find(each);
    if (node == index.end() || partitions[node->second].empty())
      return printed(text + fmt::format("Node {} not found\n", printable(each)), 1);
    text += record_text(
        node_lines({local, node->second}, partitions[node->second], arguments.has("details")),
        arguments);
  }
  return printed(text);
}

Strings partition_lines(const Partition& partition, const Cluster& cluster) {
  int cpus = 0;
  int gpus = 0;
  Bytes memory;
  for (const size_t node : partition.nodes) {
    const Hardware& hardware = *cluster.nodes[node].hardware;
    cpus += hardware.cpus;
    gpus += cluster.nodes[node].gpus_held();
    memory += hardware.memory;
  }
  const AccessList& accounts = partition.accounts;
  const std::string allowed = accounts.allowed.empty() ? "ALL" : join(accounts.allowed, ",");
  const auto per_cpu = partition.defaults.memory_per_cpu;
  return {
      "PartitionName=" + partition.name,
      fmt::format("AllowGroups=ALL {} AllowQos=ALL",
                  accounts.denied.empty() ? "AllowAccounts=" + allowed
                                          : "DenyAccounts=" + join(accounts.denied, ",")),
      fmt::format("AllocNodes=ALL Default={} QoS=N/A", partition.is_default ? "YES" : "NO"),
      fmt::format("DefaultTime={} DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden=NO",
                  partition.default_time ? duration_flag(*partition.default_time) : "NONE"),
      fmt::format("MaxNodes={} MaxTime={} MinNodes={} LLN=NO MaxCPUsPerNode={}",
                  or_unlimited(partition.max_nodes), duration_flag(partition.max_time),
                  partition.min_nodes, or_unlimited(partition.max_cpus_per_node)),
      "Nodes=" + fold_hosts(cluster.node_names(partition.nodes)),
      "PriorityJobFactor=1 PriorityTier=1 RootOnly=NO ReqResv=NO OverSubscribe=NO",
      "OverTimeLimit=NONE PreemptMode=OFF",
      fmt::format("State={} TotalCPUs={} TotalNodes={} SelectTypeParameters=NONE",
                  partition.up ? "UP" : "DOWN", cpus, partition.nodes.size()),
      "JobDefaults=" +
          or_null(partition.defaults.cpus_per_gpu
                      ? fmt::format("DefCpuPerGPU={}", *partition.defaults.cpus_per_gpu)
                      : ""),
      (per_cpu ? fmt::format("DefMemPerCPU={}", per_cpu->in_mib()) : "DefMemPerNode=UNLIMITED") +
          " MaxMemPerNode=UNLIMITED",
      "TRES=" + tres_of(cpus, memory, gpus,
                        fmt::format(",node={},billing={}", partition.nodes.size(), cpus))};
}

Strings reservation_lines(const Reservation& each, const Cluster& cluster) {
  return {fmt::format("ReservationName={} StartTime={} EndTime={} Duration={}", each.name,
                      time_text(each.start, ""), time_text(each.end, ""),
                      duration_flag(each.end - each.start)),
          fmt::format("Nodes={} NodeCnt={} Features=(null) PartitionName=(null) Flags=SPEC_NODES",
                      fold_hosts(each.nodes), each.nodes.size()),
          each.gpus > 0 ? fmt::format("TRES=gres/gpu={}", each.gpus * std::ssize(each.nodes)) : "",
          fmt::format("Users={} Groups=(null) Accounts={} Licenses=(null) State={}",
                      or_null(join(each.users, ",")), or_null(join(each.accounts, ",")),
                      each.start <= cluster.now ? "ACTIVE" : "INACTIVE")};
}

template <typename Item>
int show_named(std::string_view kind, const std::vector<Item>& items,
               Strings (*lines)(const Item&, const Cluster&),
               const std::optional<std::string>& name, const Cluster& cluster,
               const Arguments& arguments) {
  std::string text;
  for (const Item& item : items) {
    if (!name || item.name == name) text += record_text(lines(item, cluster), arguments);
  }
  if (!text.empty()) return printed(text);
  return name ? printed(fmt::format("{} {} not found\n", kind, printable(*name)), 1)
              : printed(fmt::format("No {}s in the system\n", lower(kind)));
}

int show_config(const Cluster& cluster) {
  const std::vector<std::pair<std::string_view, std::string>> settings = {
      {"AccountingStorageTRES", "cpu,mem,node,billing,gres/gpu"},
      {"AccountingStorageType", "accounting_storage/hetq"},
      {"ClusterName", cluster.name},
      {"EnforcePartLimits", cluster.every_partition_must_fit ? "ALL" : "ANY"},
      {"GresTypes", "gpu"},
      {"JobRequeue", "1"},
      {"KillWait", fmt::format("{} sec", cluster.grace.count())},
      {"MaxArraySize", std::to_string(kMaxArrayTasks)},
      {"MinJobAge", fmt::format("{} sec", kMinJobAge.count())},
      {"PrivateData", "none"},
      {"SchedulerType", "sched/backfill"},
      {"SelectType", "select/cons_tres"},
      {"SelectTypeParameters", "CR_CORE_MEMORY"},
      {"SLURM_VERSION", std::string(kVersion)}};
  std::string text = fmt::format("Configuration data as of {}\n", time_text(cluster.now, ""));
  for (const auto& [key, value] : settings)
    text += fmt::format("{:<23} = {}\n", key, printable(value));
  return printed(text);
}

}  // namespace

bool abbreviates(std::string_view word, std::string_view full, size_t least) {
  return word.size() >= least && full.starts_with(lower(word));
}

Result<int> show(const std::string& kind, const std::optional<std::string>& name,
                 const Arguments& arguments, const Client& client) {
  if (abbreviates(kind, "jobs") || abbreviates(kind, "jobid"))
    return show_jobs(name, arguments, client);
  if (abbreviates(kind, "hostnames", 5) || abbreviates(kind, "hostlistsorted", 5)) {
    const Strings hosts = HETQ_TRY(expand_hosts(name.value_or(env_value("SLURM_JOB_NODELIST"))));
    if (hosts.empty()) return bad_input("host list is empty", "");
    return printed((abbreviates(kind, "hostnames") ? join(hosts, "\n") : fold_hosts(hosts)) + "\n");
  }
  const LocalCluster local = HETQ_TRY(client.describe());
  const Cluster& cluster = local.cluster;
  if (abbreviates(kind, "nodes") || lower(kind) == "nodename")
    return show_nodes(name, local, arguments);
  if (abbreviates(kind, "partitions") || lower(kind) == "partitionname")
    return show_named("Partition", cluster.partitions, partition_lines, name, cluster, arguments);
  if (abbreviates(kind, "reservations") || lower(kind) == "reservationname")
    return show_named("Reservation", cluster.reservations, reservation_lines, name, cluster,
                      arguments);
  if (abbreviates(kind, "configuration")) return show_config(cluster);
  say(fmt::format("invalid entity:{} for keyword:show", kind));
  return 1;
}

}  // namespace hetq::slurm
