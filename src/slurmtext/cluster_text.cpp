#include "slurmtext/cluster_text.hpp"

#include <fmt/format.h>

#include <set>
#include <unordered_map>

#include "model/hostlist.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/kept_settings.hpp"
#include "slurmtext/policy_text.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

Result<int> count_or(const Record& record, std::string_view key, int otherwise) {
  return static_cast<int>(HETQ_TRY(record.number(key)).value_or(otherwise));
}

std::string_view first_of(const Record& record, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const std::string_view value = record.get(key); !value.empty()) return value;
  }
  return "";
}

Result<int> cpu_count(const Record& record) {
  for (const std::string_view key : {"CPUEfctv", "CPUTot", "CPUs", "Procs"}) {
    if (!record.get(key).empty()) return count_or(record, key, 1);
  }
  int64_t cpus = 1;
  const bool by_board = record.get("Sockets").empty();
  for (const std::string_view key :
       {by_board ? "Boards" : "", by_board ? "SocketsPerBoard" : "Sockets", "CoresPerSocket",
        "ThreadsPerCore"}) {
    cpus = std::min<int64_t>(cpus * HETQ_TRY(count_or(record, key, 1)), INT32_MAX);
  }
  return static_cast<int>(cpus);
}

Result<Hardware> read_hardware(const Record& record) {
  Hardware hardware;
  hardware.cpus = HETQ_TRY(cpu_count(record));
  hardware.threads_per_core = std::max(1, HETQ_TRY(count_or(record, "ThreadsPerCore", 1)));
  hardware.memory = Bytes::mib(HETQ_TRY(count_or(record, "RealMemory", 1)) -
                               HETQ_TRY(count_or(record, "MemSpecLimit", 0)));
  hardware.tags = split_list(first_of(record, {"AvailableFeatures", "Features", "Feature"}));
  hardware.reported_arch = record.get("Arch");
  const int sockets = HETQ_TRY(count_or(record, "Sockets", 0));
  const int64_t on_boards = int64_t{HETQ_TRY(count_or(record, "Boards", 1))} *
                            HETQ_TRY(count_or(record, "SocketsPerBoard", 0));
  hardware.sockets =
      sockets > 0 ? sockets : static_cast<int>(std::min<int64_t>(on_boards, INT32_MAX));
  HETQ_TRY(at(record.place(), add_gres(record.get("Gres"), hardware)));
  return hardware;
}

/// Equal for records that read_hardware() reads alike.
std::string hardware_key(const Record& record) {
  std::string key;
  for (const std::string_view name :
       {"CPUEfctv", "CPUTot", "CPUs", "Procs", "Boards", "Sockets", "SocketsPerBoard",
        "CoresPerSocket", "ThreadsPerCore", "RealMemory", "MemSpecLimit", "AvailableFeatures",
        "Features", "Feature", "Arch", "Gres"}) {
    key.append(record.get(name)).push_back('\n');
  }
  return key;
}

void read_state(const Record& record, Node& node) {
  const std::string state = lower(record.get("State"));
  const auto any = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return state.contains(word); });
  };
  if (any({"drain", "fail", "maint", "$"})) node.state = NodeState::kDraining;
  if (state.starts_with("down") || any({"*", "not_responding", "invalid_reg"}))
    node.state = NodeState::kDown;
  if (state.starts_with("future")) node.state = NodeState::kDead;
  node.promised = any({"planned", "reserved", "power", "reboot", "~", "#", "%", "@"});
  if (node.state == NodeState::kUp) return;
  const std::string_view reason = record.get("Reason");
  node.reason = reason.ends_with(']') ? trim(reason.substr(0, reason.rfind('['))) : reason;
}

Status read_usage(const Record& record, Node& node) {
  node.used.cpus = HETQ_TRY(count_or(record, "CPUAlloc", 0));
  node.used.memory = Bytes::mib(HETQ_TRY(count_or(record, "AllocMem", 0)));
  const auto& sets = node.hardware->gpus;
  if (sets.empty() || node.used.cpus == 0) return {};
  // GresUsed needs `scontrol -d`, and AllocTRES has GPUs only where they are accounted.
  const bool accounted = record.get("CfgTRES").contains("gres/gpu");
  Strings items = split_list(first_of(record, {"GresUsed", accounted ? "AllocTRES" : ""}));
  node.gpu_use_unknown = items.empty();
  std::erase_if(items, [](const std::string& item) {
    return !item.starts_with("gpu:") && !item.starts_with("gres/gpu");
  });
  const GresAsks used = HETQ_TRY(at(record.place(), parse_gres(join(items, ","))));
  for (const GpuSet& set : sets) {
    auto found = std::ranges::find(used, "gpu:" + set.type, &GresAsk::type);
    if (found == used.end()) found = std::ranges::find(used, "gpu", &GresAsk::type);
    const int64_t count = found != used.end() ? found->count : 0;
    node.used.gpus.push_back(
        node.gpu_use_unknown ? set.count : static_cast<int>(std::min<int64_t>(count, set.count)));
  }
  return {};
}

std::vector<SlurmSettings> settings_of_each(const Record& record, SlurmSettings settings,
                                            const Strings& names, Strings& warnings) {
  if (auto spread = spread_settings(settings, names)) return std::move(*spread);
  std::erase_if(settings, [&](const auto& each) {
    const auto alone = spread_settings({each}, names);
    if (!alone)
      warnings.push_back(
          fmt::format("{}: {}, and is left out", record.place(), alone.error().cause));
    return !alone;
  });
  return spread_settings(settings, names).value_or(std::vector<SlurmSettings>());
}

Status read_nodes(const ClusterRecords& records, Cluster& cluster) {
  std::unordered_map<std::string, std::shared_ptr<const Hardware>> classes;
  HostBudget budget;
  for (const Record& record : records.nodes) {
    auto& hardware = classes[hardware_key(record)];
    if (!hardware) hardware = std::make_shared<const Hardware>(HETQ_TRY(read_hardware(record)));
    Node node{.hardware = hardware};
    node.weight = static_cast<int>(
        std::min<int64_t>(to_integer(record.get("Weight")).value_or(1), INT32_MAX));
    read_state(record, node);
    HETQ_TRY(read_usage(record, node));
    Strings names = HETQ_TRY(at(record.place(), expand_hosts(record.get("NodeName"))));
    std::vector<SlurmSettings> settings;
    if (records.keep_settings) {
      if (records.configured) node.place = record.place();
      const SlurmSettings kept = kept_node_settings(record, *hardware, records.configured);
      HETQ_TRY(at(record.place(), budget.spend(names.size() * kept.size())));
      settings = settings_of_each(record, kept, names, cluster.warnings);
    }
    for (size_t i = 0; i < names.size(); ++i) {
      cluster.nodes.emplace_back(node).name = std::move(names[i]);
      if (!settings.empty()) cluster.nodes.back().settings = std::move(settings[i]);
    }
    if (cluster.nodes.size() > kMaxHosts) {
      return at(record.place(), bad_input(fmt::format("there are more than {} nodes", kMaxHosts),
                                          "Check the ranges."));
    }
  }
  return {};
}

/// Resolves what a partition's Nodes= names: hosts, node sets or ALL. Unknown names are skipped,
/// since PrivateData and partial snapshots hide nodes that partitions still list.
class NodeFinder {
 public:
  NodeFinder(const Cluster& cluster, const std::vector<Record>& sets)
      : cluster_(cluster), index_(cluster.node_index()) {
    for (const Record& set : sets) sets_.emplace(set.get("NodeSet"), &set);
  }

  [[nodiscard]] Result<std::vector<size_t>> find(const Record& record, std::string_view key) {
    std::vector<size_t> found;
    for (const std::string& name : HETQ_TRY(at(record.place(), budget_.expand(record.get(key))))) {
      const auto set = index_.contains(name) ? sets_.end() : sets_.find(name);
      HETQ_TRY(set == sets_.end() ? at(record.place(), add_host(name, found))
                                  : at(set->second->place(), add_set(*set->second, found)));
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

 private:
  Status add_host(const std::string& name, std::vector<size_t>& found) {
    if (const auto node = index_.find(name); node != index_.end()) {
      found.push_back(node->second);
    } else if (same_key(name, "ALL")) {
      HETQ_TRY(budget_.spend(cluster_.nodes.size()));
      for (size_t i = 0; i < cluster_.nodes.size(); ++i) found.push_back(i);
    }
    return {};
  }

  Status add_set(const Record& set, std::vector<size_t>& found) {
    for (const std::string& host : HETQ_TRY(budget_.expand(set.get("Nodes"))))
      HETQ_TRY(add_host(host, found));
    const std::string_view tag = set.get("Feature");
    if (tag.empty()) return {};
    const auto [tagged, is_new] = by_tag_.try_emplace(tag);
    for (size_t i = 0; is_new && i < cluster_.nodes.size(); ++i) {
      if (contains(cluster_.nodes[i].hardware->tags, tag)) tagged->second.push_back(i);
    }
    found.insert(found.end(), tagged->second.begin(), tagged->second.end());
    return budget_.spend(tagged->second.size());
  }

  const Cluster& cluster_;
  std::map<std::string_view, size_t> index_;
  std::map<std::string_view, const Record*> sets_;
  std::map<std::string_view, std::vector<size_t>> by_tag_;
  HostBudget budget_;
};

AccessList read_access(const Record& record, std::string_view allow, std::string_view deny) {
  const std::string_view allowed = record.get(allow);
  return {split_list(same_key(allowed, "ALL") ? "" : allowed), split_list(record.get(deny))};
}

Result<std::optional<Bytes>> read_size(const Record& record, std::string_view key) {
  const int64_t mib = HETQ_TRY(record.number(key)).value_or(0);
  return mib > 0 ? std::optional(Bytes::mib(mib)) : std::nullopt;
}

/// Reads the memory and GPU settings that the cluster and each partition may have, over `into`.
Status read_resource_rules(const Record& record, Partition& into) {
  const auto default_per_cpu = HETQ_TRY(read_size(record, "DefMemPerCPU"));
  const auto default_per_node = HETQ_TRY(read_size(record, "DefMemPerNode"));
  if (default_per_cpu || default_per_node) {
    into.defaults.memory_per_cpu = default_per_cpu;
    into.defaults.memory_per_node = default_per_node;
  }
  const auto most_per_cpu = HETQ_TRY(read_size(record, "MaxMemPerCPU"));
  const auto most_per_node = HETQ_TRY(read_size(record, "MaxMemPerNode"));
  if (most_per_cpu || most_per_node) {
    into.max_memory_per_cpu = most_per_cpu;
    into.max_memory_per_node = most_per_node;
  }
  // scontrol prints these inside JobDefaults; slurm.conf has them as keys.
  Record per_gpu = record;
  for (const std::string_view item : split(record.get("JobDefaults"), ','))
    per_gpu.fields.push_back(cut(item, '='));
  if (const auto size = HETQ_TRY(read_size(per_gpu, "DefMemPerGPU")))
    into.defaults.memory_per_gpu = size;
  if (const int cpus = HETQ_TRY(count_or(per_gpu, "DefCpuPerGPU", 0)); cpus > 0)
    into.defaults.cpus_per_gpu = cpus;
  return {};
}

Status read_limits(const Record& record, Partition& partition) {
  if (const auto text = record.get("MaxTime"); !text.empty()) {
    partition.max_time = HETQ_TRY(at(record.place(), parse_time_limit(text)));
  }
  if (const auto text = record.get("DefaultTime"); !text.empty()) {
    partition.default_time = HETQ_TRY(at(record.place(), parse_time_limit(text)));
  }
  const int priority = HETQ_TRY(count_or(record, "Priority", 1));
  partition.tier = HETQ_TRY(count_or(record, "PriorityTier", priority));
  partition.job_factor = HETQ_TRY(count_or(record, "PriorityJobFactor", priority));
  partition.limits_qos = record.get("QOS");
  partition.min_nodes = HETQ_TRY(count_or(record, "MinNodes", 0));
  partition.max_nodes = HETQ_TRY(record.number("MaxNodes"));
  partition.max_cpus_per_node = HETQ_TRY(record.number("MaxCPUsPerNode"));
  return read_resource_rules(record, partition);
}

/// A partition is preemptible if its jobs can be preempted while another's cannot, or are
/// outranked. Where all are alike, choosing among them changes nothing.
void mark_preemptible(const ClusterRecords& records, Cluster& cluster) {
  std::vector<std::pair<bool, int>> safety;
  for (const Record& record : records.partitions) {
    std::string mode = lower(record.get("PreemptMode"));
    if (mode.empty()) mode = lower(records.config.get("PreemptMode"));
    const bool off = mode.empty() || mode == "off" || mode == "gang";
    safety.emplace_back(off, off ? 0 : cluster.partitions[safety.size()].tier);
  }
  const auto safest = std::ranges::max_element(safety);
  for (size_t i = 0; i < safety.size(); ++i)
    cluster.partitions[i].preemptible = safety[i] < *safest;
}

Status read_partitions(const ClusterRecords& records, NodeFinder& finder, Cluster& cluster) {
  // With no default, a job takes all of a node's memory.
  Partition common{.defaults = {.memory_per_node = Bytes()}};
  HETQ_TRY(read_resource_rules(records.config, common));
  for (const Record& record : records.partitions) {
    Partition partition = common;
    partition.name = record.get("PartitionName");
    partition.nodes = HETQ_TRY(finder.find(record, "Nodes"));
    partition.is_default = same_key(record.get("Default"), "YES");
    partition.whole_nodes = records.config.get("SelectType").contains("linear");
    HETQ_TRY(read_partition_rules(record, partition));
    if (records.keep_settings) {
      partition.place = records.configured ? record.place() : "";
      partition.settings = kept_partition_settings(record, records.config, records.configured);
    } else if (has_account_trees(records.config) &&
               !records.config.get("AccountingStorageEnforce").contains("associations")) {
      partition.accounts = {};
    }
    for (Partition& earlier : cluster.partitions) earlier.is_default &= !partition.is_default;
    cluster.partitions.push_back(std::move(partition));
  }
  mark_preemptible(records, cluster);
  return {};
}

/// Node records name their partitions, which is all there is when the partitions were not saved.
void infer_partitions(const std::vector<Record>& records, Cluster& cluster) {
  const bool one_each = records.size() == cluster.nodes.size();
  for (size_t node = 0; node < cluster.nodes.size(); ++node) {
    const Strings names = split_list(one_each ? records[node].get("Partitions") : "");
    for (const std::string& name : names.empty() ? Strings{"all"} : names) {
      if (cluster.find_partition(name) == nullptr) cluster.partitions.push_back({.name = name});
      std::ranges::find(cluster.partitions, name, &Partition::name)->nodes.push_back(node);
    }
  }
  if (cluster.partitions.size() == 1) cluster.partitions[0].is_default = true;
}

}  // namespace

Status add_gres(std::string_view text, Hardware& hardware) {
  constexpr int64_t kMaxGpusOfAType = 100'000;
  constexpr size_t kMaxTypes = 64;
  for (const std::string& item : split_list(text)) {
    for (const GresAsk& gres : HETQ_TRY(parse_gres(item))) {
      const auto [name, type] = cut(gres.type, ':');
      if (name != "gpu") {
        hardware.other_gres[std::string(name)] += gres.count;
        if (!type.empty()) hardware.other_gres[gres.type] += gres.count;
        hardware.other_gres_text.emplace_back(cut(item, '(').first);
      } else if (gres.count > 0) {
        auto set = std::ranges::find(hardware.gpus, type, &GpuSet::type);
        if (hardware.gpus.size() > kMaxTypes)
          return bad_input(fmt::format("a node has more than {} types of GPU", kMaxTypes),
                           "Check its Gres.");
        if (set == hardware.gpus.end())
          set = hardware.gpus.insert(set, {.type = std::string(type)});
        set->count += static_cast<int>(std::min(gres.count, kMaxGpusOfAType));
      }
    }
  }
  return {};
}

Status read_partition_rules(const Record& record, Partition& partition) {
  const auto is = [&](std::string_view key, std::string_view value) {
    return same_key(record.get(key), value);
  };
  partition.up = record.get("State").empty() || is("State", "UP");
  partition.by_request_only = is("Hidden", "YES") || is("RootOnly", "YES") || is("ReqResv", "YES");
  partition.whole_nodes |= is("OverSubscribe", "EXCLUSIVE");
  partition.billing = lower(record.get("TRESBillingWeights"));
  partition.accounts = read_access(record, "AllowAccounts", "DenyAccounts");
  partition.qos = read_access(record, "AllowQos", "DenyQos");
  partition.groups = read_access(record, "AllowGroups", "");
  for (const AccessList* list : {&partition.accounts, &partition.qos, &partition.groups}) {
    if (std::max(list->allowed.size(), list->denied.size()) <= kMaxEntries) continue;
    return at(record.place(),
              bad_input(fmt::format("a list of who may use a partition has more than {} names",
                                    kMaxEntries),
                        "Check that it is the right file."));
  }
  return read_limits(record, partition);
}

Result<Cluster> read_cluster(const ClusterRecords& records) {
  for (const std::vector<Record>* kind : {&records.partitions, &records.node_sets}) {
    if (kind->size() > kMaxEntries)
      return at((*kind)[kMaxEntries].place(),
                bad_input(fmt::format("there are more than {} of this kind", kMaxEntries),
                          "Check that it is the right file."));
  }
  Cluster cluster;
  cluster.name = records.config.get("ClusterName");
  const std::string enforce = lower(records.config.get("EnforcePartLimits"));
  cluster.every_partition_must_fit = enforce == "all";
  cluster.policy = read_policy(records.config);
  const std::string selection = lower(records.config.get("SelectTypeParameters"));
  cluster.memory_is_counted = selection.empty() || selection.contains("memory");
  HETQ_TRY(read_nodes(records, cluster));
  NodeFinder finder(cluster, records.node_sets);
  for (const Record& record : records.down_nodes) {
    Record down = record;
    down.fields.emplace_back("State", "DOWN");
    for (const size_t node : HETQ_TRY(finder.find(record, "DownNodes")))
      read_state(down, cluster.nodes[node]);
  }
  HETQ_TRY(read_partitions(records, finder, cluster));
  for (const Record& record : records.reservations) {
    Strings nodes = cluster.node_names(HETQ_TRY(finder.find(record, "Nodes")));
    // A FLEX reservation lets its jobs use other nodes too.
    if (record.get("Flags").contains("FLEX")) nodes.clear();
    cluster.reservations.push_back({.name = std::string(record.get("ReservationName")),
                                    .nodes = std::move(nodes),
                                    .start = parse_time(record.get("StartTime")).value_or(Time()),
                                    .end = parse_time(record.get("EndTime")).value_or(Time()),
                                    .users = split_list(record.get("Users")),
                                    .accounts = split_list(record.get("Accounts"))});
  }
  if (records.partitions.empty()) infer_partitions(records.nodes, cluster);
  return cluster;
}

bool has_account_trees(const Record& config) {
  return to_integer(cut(config.get("SLURM_VERSION"), '.').first) >= 23;
}

void read_account_tree(std::string_view text, Cluster& cluster) {
  std::map<std::string_view, std::string_view> parents;
  for (const std::string_view line : split(text, '\n')) {
    if (!cut(line, '|').second.empty()) parents.insert(cut(line, '|'));
  }
  for (const Account& account : cluster.user->accounts) {
    Strings ancestors;
    for (auto up = parents.find(account.name);
         up != parents.end() && !contains(ancestors, up->second); up = parents.find(up->second)) {
      ancestors.emplace_back(up->second);
    }
    for (Partition& partition : cluster.partitions) {
      for (Strings* list : {&partition.accounts.allowed, &partition.accounts.denied}) {
        if (std::ranges::find_first_of(*list, ancestors) != list->end())
          add_unique(*list, account.name);
      }
    }
  }
}

void read_associations(std::string_view text, std::string_view cluster, User& user) {
  Strings everywhere;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() < 5 || !same_key(fields[0], cluster) || fields[2].empty()) continue;
    user.default_account = fields[1];
    if (fields[1] == fields[2]) user.default_qos = fields[4];
    auto account = std::ranges::find(user.accounts, fields[2], &Account::name);
    if (account == user.accounts.end())
      account = user.accounts.insert(account, {std::string(fields[2])});
    if (fields[3].empty()) everywhere.push_back(account->name);
    account->partitions.emplace_back(fields[3]);
  }
  for (Account& account : user.accounts) {
    if (contains(everywhere, account.name)) account.partitions.clear();
  }
}

}  // namespace hetq
