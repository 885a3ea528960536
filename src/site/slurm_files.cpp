#include "site/slurm_files.hpp"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "model/hostlist.hpp"
#include "model/pools.hpp"
#include "site/node_groups.hpp"
#include "site/site_writer.hpp"
#include "slurmtext/kept_settings.hpp"
#include "slurmtext/slurm_conf.hpp"

namespace hetq {
namespace {

/// One line. Of two values for a key, the first counts.
class SettingLine {
 public:
  SettingLine& add(std::string key, std::string value) {
    if (!value.empty() && setting_of(settings_, key).empty())
      settings_.emplace_back(std::move(key), std::move(value));
    return *this;
  }
  SettingLine& add(std::string key, std::optional<int64_t> number) {
    return add(std::move(key), number ? std::to_string(*number) : "");
  }
  SettingLine& add(const SlurmSettings& more) {
    for (const auto& [key, value] : more) add(key, value);
    return *this;
  }

  /// Slurm has no escapes, so text that would end a value, a line or the line's meaning is refused.
  [[nodiscard]] Result<std::string> text(const std::string& place) const {
    for (const auto& [key, value] : settings_) {
      const std::string_view barred = same_key(key, "Reason") ? "#\"\\" : "#\"\\ ";
      const std::string both = key + value;
      if (both.find_first_of(barred) == std::string::npos && printable(both) == both &&
          !both.contains("\t"))
        continue;
      return at(place, bad_input(fmt::format("{} cannot be '{}' in Slurm's configuration", key,
                                             printable(value)),
                                 "Write it without spaces, quotes, # or backslashes."));
    }
    return settings_text(settings_) + "\n";
  }

 private:
  SlurmSettings settings_;
};

Status check_names(const Strings& names, std::string_view barred, std::string_view what,
                   const std::string& place) {
  for (const std::string& name : names) {
    if (name.find_first_of(barred) == std::string::npos && !same_key(name, "DEFAULT")) continue;
    return at(place, bad_input(fmt::format("Slurm cannot have '{}' as {}", printable(name), what),
                               fmt::format("Choose a name that is not DEFAULT, and has none of {}",
                                           barred)));
  }
  return {};
}

/// Whether slurm.conf names it.
bool is_static(const Node& node, const Cluster& site) {
  return node.queued && dynamic_pool_of(node, site) == nullptr;
}

/// That host with so many GPUs, and with the tags by which it joins its partitions.
Node as_dynamic(const Node& host, int gpus, const Cluster& site) {
  Hardware hardware = *host.hardware;
  GpuSet& set = hardware.gpus.front();
  set.count = gpus;
  set.device_files = set.cores = set.links = {};
  for (const Partition& partition : site.partitions) {
    if (contains(site.node_names(partition.nodes), host.name))
      hardware.tags.push_back(partition_tag(partition.name));
  }
  Node node = host;
  node.hardware = std::make_shared<const Hardware>(std::move(hardware));
  // slurmd refuses these for a dynamic node.
  std::erase_if(node.settings, [](const auto& each) {
    return contains(Strings{"nodeaddr", "nodehostname", "port", "state", "reason"},
                    lower(each.first));
  });
  return node;
}

SlurmSettings hardware_settings(const Node& node) {
  const Hardware& hardware = *node.hardware;
  const int cpus = configured_cpus(node);
  const int64_t threads = int64_t{hardware.sockets} * hardware.threads_per_core;
  const int64_t reserved = to_integer(setting_of(node.settings, "MemSpecLimit")).value_or(0);
  Strings gres;
  for (const GpuSet& set : hardware.gpus) {
    if (set.count > 0)
      gres.push_back(fmt::format("gpu:{}{}{}", set.type, set.type.empty() ? "" : ":", set.count));
  }
  gres.insert(gres.end(), hardware.other_gres_text.begin(), hardware.other_gres_text.end());
  std::string cores(setting_of(node.settings, "CoresPerSocket"));
  if (cores.empty() && threads > 0) cores = std::to_string(std::max<int64_t>(1, cpus / threads));
  return {{"CPUs", std::to_string(cpus)},
          {"Sockets", threads > 0 ? std::to_string(hardware.sockets) : ""},
          {"CoresPerSocket", cores},
          {"ThreadsPerCore", std::to_string(hardware.threads_per_core)},
          {"RealMemory", std::to_string(hardware.memory.in_mib() + reserved)},
          {"Gres", join(gres, ",")},
          {"Features", join(hardware.tags, ",")}};
}

SlurmSettings state_settings(const Node& node) {
  // With ReturnToService, a node that is DOWN comes back as soon as its slurmd starts.
  constexpr auto kStates = std::to_array<const char*>({"", "DRAIN", "DRAIN", "FUTURE"});
  std::string reason = printable(node.reason.empty() ? "The site file says so" : node.reason);
  std::ranges::replace_if(
      reason, [](char c) { return contains(std::string_view("#\"\\\t"), c); }, ' ');
  const bool explained = node.state == NodeState::kDraining || node.state == NodeState::kDown;
  return {{"Weight", std::to_string(node.weight)},
          {"State", kStates[static_cast<size_t>(node.state)]},
          {"Reason", explained ? reason : ""}};
}

Result<std::string> node_lines(const Cluster& site) {
  std::string text;
  for (const NodeRange& group : group_nodes(site, [&](const Node& node) {
         if (!is_static(node, site)) return std::string();
         return fmt::format("{} {} {} {}\n{}", fmt::ptr(node.hardware.get()), node.weight,
                            static_cast<int>(node.state), node.reason, sharing_key(node.settings));
       })) {
    const Node& node = group.first();
    HETQ_TRY(check_names({node.name}, "=", "a node's name", node.place));
    HETQ_TRY(check_names(node.hardware->tags, ",", "a tag", node.place));
    for (const GpuSet& set : node.hardware->gpus)
      HETQ_TRY(check_names({set.type}, ",:()=", "a GRES type", node.place));
    text += HETQ_TRY(SettingLine()
                         .add("NodeName", group.names)
                         .add(hardware_settings(node))
                         .add(state_settings(node))
                         .add(gather_settings(group.nodes))
                         .text(node.place));
  }
  return text;
}

/// In any layout, the nth fullest host holds at most an nth of the pool. With such placeholders,
/// Slurm queues each job that some layout can serve.
Result<std::string> placeholder_lines(const Pool& pool, const Cluster& site) {
  Cluster opened = site;
  open_pools(opened, WhichPools::kDriven);
  const int movable = *opened.pools[static_cast<size_t>(&pool - site.pools.data())].movable;
  std::vector<const Node*> hosts;
  for (const Node& node : site.nodes) {
    if (dynamic_pool_of(node, site) == &pool) hosts.push_back(&node);
  }
  std::ranges::stable_sort(hosts, std::greater<>(), [](const Node* host) {
    return std::pair(host->hardware->cpus, host->hardware->memory);
  });
  HETQ_TRY(check_names({pool.name}, ",=/[]", "a pool's name", pool.place));
  std::string text;
  for (size_t i = 0; i < hosts.size() && std::cmp_less(i, movable); ++i) {
    const int gpus =
        std::min(movable / static_cast<int>(i + 1), pool.most_per_host.value_or(movable));
    Hardware hardware = *as_dynamic(*hosts[i], gpus, site).hardware;
    for (const Node* other : hosts) {
      const Node dynamic = as_dynamic(*other, 0, site);
      add_all_unique(hardware.tags, dynamic.hardware->tags);
      hardware.memory = std::max(hardware.memory, other->hardware->memory);
    }
    const Node node{.hardware = std::make_shared<const Hardware>(std::move(hardware)),
                    .state = NodeState::kDraining,
                    .reason = "Never starts: lets jobs queue for pool " + pool.name,
                    .weight = hosts[i]->weight};
    text += HETQ_TRY(SettingLine()
                         .add("NodeName", placeholder_name(pool.name, i + 1))
                         .add(hardware_settings(node))
                         .add(state_settings(node))
                         .add("NodeAddr", "127.0.0.1")
                         .add("Port", "1")
                         .text(pool.place));
  }
  return text;
}

/// An APU's memory is the host's, so a job gets the share that goes with its GPUs.
std::optional<int64_t> memory_per_apu(const Partition& partition, const Cluster& site) {
  std::optional<int64_t> least;
  for (const size_t node : partition.nodes) {
    const Hardware& hardware = *site.nodes[node].hardware;
    if (hardware.gpu_count() == 0 || !hardware.gpus[0].model->has("unified")) return std::nullopt;
    least = std::min(least.value_or(INT64_MAX), hardware.memory.in_mib() / hardware.gpu_count());
  }
  return partition.defaults.memory_per_cpu || partition.defaults.memory_per_node ? std::nullopt
                                                                                 : least;
}

Result<std::string> partition_line(const Partition& partition, const Cluster& site) {
  HETQ_TRY(check_names({partition.name}, ",=", "a partition's name", partition.place));
  HETQ_TRY(check_names(partition.accounts.allowed, ",", "an account's name", partition.place));
  std::vector<size_t> named = partition.nodes;
  const bool has_dynamic =
      std::erase_if(named, [&](size_t node) { return !is_static(site.nodes[node], site); }) > 0;
  const std::string tag = has_dynamic ? partition_tag(partition.name) : "";
  SettingLine line;
  line.add("PartitionName", partition.name)
      .add("Nodes",
           fold_hosts(site.node_names(named)) + (has_dynamic && !named.empty() ? "," : "") + tag);
  line.add("Default", partition.is_default ? "YES" : "")
      .add("MaxTime", duration_flag(partition.max_time));
  line.add("DefaultTime", partition.default_time ? duration_flag(*partition.default_time) : "");
  line.add("MaxNodes", partition.max_nodes)
      .add("AllowAccounts", join(partition.accounts.allowed, ","));
  line.add(partition.settings).add("State", partition.up ? "UP" : "DOWN");
  if (partition.defaults.memory_per_cpu)
    line.add("DefMemPerCPU", partition.defaults.memory_per_cpu->in_mib());
  line.add("DefCpuPerGPU", partition.defaults.cpus_per_gpu)
      .add("DefMemPerGPU", memory_per_apu(partition, site));
  return (has_dynamic ? fmt::format("NodeSet={0} Feature={0}\n", tag) : "") +
         HETQ_TRY(line.text(partition.place));
}

/// Without one, Slurm sets every vendor's variable, and on AMD two of them hide all GPUs.
std::string vendor_flag(const GpuSet& set) {
  const std::string vendor = set.model->shared(&GpuSpec::vendor);
  if (vendor == "amd") return "amd_gpu_env";
  if (vendor == "intel") return "intel_gpu_env";
  const bool nvidia_file =
      !set.device_files.empty() && set.device_files[0].starts_with("/dev/nvidia");
  return vendor == "nvidia" || nvidia_file ? "nvidia_gpu_env" : "";
}

struct GresPlan {
  std::vector<SlurmSettings> lines;
  bool files_assumed = false;
};

void add_gpu_lines(const GpuSet& set, GresPlan& plan) {
  const Strings& files = set.device_files;
  const auto of = [](const Strings& list, size_t gpu) { return list.empty() ? "" : list[gpu]; };
  for (size_t first = 0, end = 1; first < files.size(); first = end++) {
    const bool multiple = files[first].contains(",");
    const auto run = [&](size_t last) {
      return fold_files({files.begin() + static_cast<ptrdiff_t>(first),
                         files.begin() + static_cast<ptrdiff_t>(last)});
    };
    while (!multiple && set.links.empty() && end < files.size() &&
           of(set.cores, end) == of(set.cores, first) && run(end + 1).size() == 1)
      ++end;
    plan.lines.push_back({{"Name", "gpu"},
                          {"Type", set.type},
                          {multiple ? "MultipleFiles" : "File", run(end).front()},
                          {"Cores", of(set.cores, first)},
                          {"Links", of(set.links, first)},
                          {"Flags", vendor_flag(set)}});
  }
}

GresPlan plan_gres(const Hardware& hardware) {
  constexpr int kFirstRenderNode = 128;
  GresPlan plan;
  std::vector<SlurmSettings> stated;
  for (const std::string& line : hardware.gres_lines)
    stated.push_back(parse_settings(line).value_or(SlurmSettings()));
  const auto states = [&](std::string_view key, std::string_view value) {
    return std::ranges::any_of(stated, [&](auto& line) {
      return value.empty() ? !setting_of(line, key).empty() : setting_of(line, key) == value;
    });
  };
  // The files of MIG slices change whenever the card is split again.
  const auto is_mig = [](const GpuSet& set) {
    return set.device_files.empty() && set.model->shared(&GpuSpec::is_slice) &&
           vendor_flag(set) == "nvidia_gpu_env";
  };
  if (!states("AutoDetect", "") && std::ranges::any_of(hardware.gpus, is_mig))
    stated.push_back({{"AutoDetect", "nvml"}});
  int nvidia = 0;
  int render = kFirstRenderNode;
  for (const GpuSet& set : hardware.gpus) {
    GpuSet listed = set;
    Strings& files = listed.device_files;
    const bool is_nvidia = vendor_flag(set).empty() || vendor_flag(set) == "nvidia_gpu_env";
    for (int gpu = 0; gpu < set.count && set.device_files.empty() && !states("AutoDetect", "");
         ++gpu) {
      files.push_back(is_nvidia ? fmt::format("/dev/nvidia{}", nvidia++)
                                : fmt::format("/dev/dri/renderD{}", render++));
      plan.files_assumed |= vendor_flag(set) != "nvidia_gpu_env" || hardware.gpus.size() > 1;
    }
    add_gpu_lines(listed, plan);
  }
  plan.lines.insert(plan.lines.end(), stated.begin(), stated.end());
  for (const std::string& item : hardware.other_gres_text) {
    for (const GresAsk& gres : parse_gres(item).value_or(GresAsks())) {
      const auto [name, type] = cut(gres.type, ':');
      if (states("Name", name)) continue;
      const bool on_gpus = name == "mps" || name == "shard";
      plan.lines.push_back({{"Name", std::string(name)},
                            {"Type", std::string(type)},
                            {"Count", std::to_string(gres.count)},
                            {"Flags", on_gpus ? "" : "CountOnly"}});
    }
  }
  return plan;
}

Result<std::string> gres_lines(const Cluster& site, SlurmFiles& out) {
  const auto planned = once_per_class([](const Hardware& hardware) {
    std::string text;
    for (const SlurmSettings& line : plan_gres(hardware).lines) text += settings_text(line) + "\n";
    return text;
  });
  std::string text;
  Strings assumed;
  for (const NodeRange& group : group_nodes(site, [&](const Node& node) {
         return is_static(node, site) ? planned(*node.hardware) : "";
       })) {
    const Hardware& hardware = *group.first().hardware;
    const GresPlan plan = plan_gres(hardware);
    for (const SlurmSettings& line : plan.lines)
      text +=
          HETQ_TRY(SettingLine().add("NodeName", group.names).add(line).text(group.first().place));
    if (plan.files_assumed) assumed.push_back(group.names);
    if (!hardware.gpus.empty()) add_unique(out.gres_types, "gpu");
    for (const auto& entry : hardware.other_gres)
      add_unique(out.gres_types, cut(entry.first, ':').first);
  }
  if (!assumed.empty()) {
    out.warnings.push_back(
        fmt::format("the GPU device files of {} are assumed; `hetq discover` finds the real ones",
                    join(assumed, ",")));
  }
  return text;
}

/// Slurm places no job across nodes that no switch joins, and wants each node on one.
Result<std::string> switch_lines(const Cluster& site) {
  std::set<std::string_view> loose;
  for (const Node& node : site.nodes) {
    if (is_static(node, site)) loose.insert(node.name);
  }
  const std::set<std::string_view> queued = loose;
  std::string text;
  for (Switch each : site.switches) {
    std::erase_if(each.nodes, [&](const std::string& name) { return !queued.contains(name); });
    for (const std::string& name : each.nodes) loose.erase(name);
    text += HETQ_TRY(SettingLine()
                         .add("SwitchName", each.name)
                         .add("Nodes", fold_hosts(each.nodes))
                         .add("Switches", fold_hosts(each.switches))
                         .text("switch " + each.name));
  }
  if (loose.empty()) return text;
  return text + fmt::format("SwitchName={} Nodes={}\n", text.empty() ? "all" : "unlisted",
                            fold_hosts({loose.begin(), loose.end()}));
}

}  // namespace

Result<std::string> dynamic_node_conf(const Cluster& site, const Node& host, int gpus) {
  const Node node = as_dynamic(host, gpus, site);
  return std::string(trim(HETQ_TRY(SettingLine()
                                       .add(hardware_settings(node))
                                       .add("Weight", node.weight)
                                       .add(node.settings)
                                       .text(node.place))));
}

Result<GeneratedFile> pool_gres_file(const Cluster& site, const Pool& pool,
                                     const std::map<std::string, int>& layout) {
  std::string text = fmt::format("# {} `hetq compose` rewrites it.\n", kGeneratedMark);
  for (const Node& host : site.nodes) {
    if (dynamic_pool_of(host, site) != &pool) continue;
    const auto held = layout.find(host.name);
    const Node node =
        as_dynamic(host, held != layout.end() ? held->second : host.hardware->gpu_count(), site);
    for (const SlurmSettings& line : plan_gres(*node.hardware).lines)
      text += HETQ_TRY(SettingLine().add("NodeName", host.name).add(line).text(host.place));
  }
  return GeneratedFile{fmt::format("{}{}.conf", kPoolFileStart, pool.name), std::move(text)};
}

Result<SlurmFiles> slurm_files(const Cluster& site) {
  SlurmFiles out;
  const auto add = [&](std::string name, std::string_view home, const std::string& lines) {
    out.files.push_back(
        {std::move(name),
         fmt::format("# {} Change the site file, not this one.\n# Include it in {}.\n{}",
                     kGeneratedMark, home, lines)});
  };
  std::string nodes = HETQ_TRY(node_lines(site));
  std::string gres = HETQ_TRY(gres_lines(site, out));
  std::vector<GeneratedFile> pool_files;
  for (const Pool& pool : site.pools) {
    if (!pool.driven()) continue;
    nodes += HETQ_TRY(placeholder_lines(pool, site));
    gres += fmt::format("Include {}\n",
                        pool_files.emplace_back(HETQ_TRY(pool_gres_file(site, pool, {}))).name);
    add_unique(out.gres_types, "gpu");
    add_unique(out.warnings,
               fmt::format("pools' hosts are dynamic nodes, which `hetq compose --apply` "
                           "registers. slurm.conf needs select/cons_tres and "
                           "MaxNodeCount={} or more; Slurm 22.05 also needs TreeWidth=65533, and "
                           "no TopologyPlugin",
                           2 * site.nodes.size()));
  }
  add("hetq-nodes.conf", "slurm.conf", nodes);
  std::string partitions;
  for (const Partition& partition : site.partitions)
    partitions += HETQ_TRY(partition_line(partition, site));
  if (site.default_partition() == nullptr)
    out.warnings.emplace_back(
        "no partition is the default. Unless slurm.conf has one, Slurm logs an error, and jobs "
        "need -p");
  add("hetq-partitions.conf", "slurm.conf, after the nodes", partitions);
  add("hetq-gres.conf", "gres.conf", gres);
  add("hetq-topology.conf", "topology.conf, with TopologyPlugin=topology/tree",
      HETQ_TRY(switch_lines(site)));
  std::ranges::move(pool_files, std::back_inserter(out.files));
  return out;
}

}  // namespace hetq
