#include "site/import.hpp"

#include <fmt/format.h>

#include <set>

#include "model/gpu_tags.hpp"
#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "model/pools.hpp"
#include "site/node_groups.hpp"
#include "site/overlay.hpp"
#include "site/published.hpp"
#include "slurmtext/cluster_text.hpp"
#include "slurmtext/kept_settings.hpp"
#include "slurmtext/slurm_conf.hpp"

namespace hetq {
namespace {

/// A line of gres.conf, with its lists expanded.
struct GresLine {
  ConfLine line;
  Strings nodes;  ///< Empty for every node.
  Strings files;  ///< An entry for each device.

  [[nodiscard]] bool is_gpu() const { return same_key(line.get("Name"), "gpu"); }
};

Result<std::vector<GresLine>> read_gres_lines(const std::string& path,
                                              const FileReader& read_file) {
  std::vector<GresLine> lines;
  HostBudget budget;
  for (ConfLine& line : HETQ_TRY(read_conf_lines(path, read_file))) {
    Strings nodes = HETQ_TRY(at(line.place, budget.expand(line.get("NodeName"))));
    Strings files = HETQ_TRY(
        at(line.place, budget.expand(line.get(line.get("File").empty() ? "Files" : "File"))));
    if (const std::string_view parts = line.get("MultipleFiles"); !parts.empty())
      files = {join(HETQ_TRY(at(line.place, budget.expand(parts))), ",")};
    std::erase_if(line.settings, [](const auto& each) { return same_key(each.first, "NodeName"); });
    lines.push_back({std::move(line), std::move(nodes), std::move(files)});
  }
  return lines;
}

/// Returns how many GPUs of the set the lines list.
int64_t add_devices(GpuSet& set, const std::vector<const GresLine*>& lines,
                    const Hardware& hardware, const GpuCatalogue& catalogue) {
  GpuSet listed;
  Strings types;
  for (const GresLine* each : lines) {
    const std::string_view type = each->line.get("Type");
    if (!each->is_gpu() || (!set.type.empty() && !type.empty() && !same_key(type, set.type)))
      continue;
    const std::string_view cores =
        each->line.get(each->line.get("Cores").empty() ? "CPUs" : "Cores");
    add_unique(types, type);
    listed.device_files.insert(listed.device_files.end(), each->files.begin(), each->files.end());
    listed.cores.resize(listed.device_files.size(), std::string(cores));
    listed.links.resize(listed.device_files.size(), std::string(each->line.get("Links")));
  }
  // Slurm drops a type that only gres.conf has, but it still names the card.
  if (set.type.empty() && types.size() == 1 && !types[0].empty())
    set.model = std::make_shared<const GpuModel>(model_shown({types[0]}, hardware, catalogue));
  const int64_t count = std::ssize(listed.device_files);
  for (const auto list : {&GpuSet::device_files, &GpuSet::cores, &GpuSet::links}) {
    if (count == set.count && !contains(listed.*list, "")) set.*list = std::move(listed.*list);
  }
  return count;
}

/// Returns what does not add up; empty if all does.
std::string add_gres_lines(Hardware& hardware, const std::vector<const GresLine*>& lines,
                           const GpuCatalogue& catalogue) {
  std::string detector;
  for (const GresLine* each : lines) {
    const std::string_view name = each->line.get("Name");
    const std::string_view named = each->line.get("AutoDetect");
    if (!named.empty() && (detector.empty() || !each->nodes.empty())) detector = lower(named);
    if (!each->is_gpu() && hardware.other_gres.contains(std::string(name)))
      hardware.gres_lines.push_back(settings_text(each->line.settings));
  }
  if (!detector.empty() && detector != "off" && !hardware.gpus.empty())
    hardware.gres_lines.insert(hardware.gres_lines.begin(), "AutoDetect=" + detector);
  std::string trouble;
  for (GpuSet& set : hardware.gpus) {
    const int64_t listed = add_devices(set, lines, hardware, catalogue);
    if (listed > 0 && listed != set.count)
      trouble =
          fmt::format("Slurm has {}, and gres.conf lists {}", counted(set.count, "GPU"), listed);
  }
  return trouble;
}

Status add_gres_conf(Cluster& site, const ConfFiles& files) {
  const std::vector<GresLine> lines = HETQ_TRY(read_gres_lines(files.gres, files.read));
  const auto index = site.node_index();
  std::vector<const GresLine*> general;
  std::vector<std::vector<const GresLine*>> own(site.nodes.size());
  for (const GresLine& line : lines) {
    if (line.nodes.empty()) general.push_back(&line);
    for (const std::string& name : line.nodes) {
      if (const auto node = index.find(name); node != index.end())
        own[node->second].push_back(&line);
    }
  }
  using Shared = std::shared_ptr<const Hardware>;
  std::map<std::pair<Shared, std::vector<const GresLine*>>, std::pair<Shared, std::string>> done;
  std::map<std::string, Strings> troubled;
  for (size_t i = 0; i < own.size(); ++i) {
    Node& node = site.nodes[i];
    auto& [changed, trouble] = done[{node.hardware, own[i]}];
    if (!changed) {
      Hardware hardware = *node.hardware;
      own[i].insert(own[i].begin(), general.begin(), general.end());
      trouble = add_gres_lines(hardware, own[i], *site.catalogue);
      changed = std::make_shared<const Hardware>(std::move(hardware));
    }
    node.hardware = changed;
    if (!trouble.empty()) troubled[trouble].push_back(node.name);
  }
  for (const auto& [trouble, names] : troubled)
    site.warnings.push_back(
        fmt::format("{}: {}, so the device files are left out", fold_hosts(names), trouble));
  return {};
}

Status add_switches(Cluster& site, const ConfFiles& files) {
  HostBudget budget;
  for (const ConfLine& line : HETQ_TRY(read_conf_lines(files.topology, files.read))) {
    if (line.get("SwitchName").empty()) {
      add_unique(site.warnings,
                 files.topology + " has lines other than switches, which are left out");
      continue;
    }
    Switch& each = site.switches.emplace_back(Switch{std::string(line.get("SwitchName"))});
    each.nodes = HETQ_TRY(at(line.place, budget.expand(line.get("Nodes"))));
    each.switches = HETQ_TRY(at(line.place, budget.expand(line.get("Switches"))));
  }
  return {};
}

void warn_of(Cluster& site, std::string_view text, const std::function<bool(const Node&)>& holds) {
  for (const NodeRange& group :
       group_nodes(site, [&](const Node& node) { return holds(node) ? "." : ""; }))
    site.warnings.push_back(fmt::format("{}: {}", group.names, text));
}

/// Tags and weights that hetq would derive anyway need not be stated.
void leave_out_what_follows(Cluster& site) {
  bool any = false;
  bool all = true;
  for (const Hardware* hardware : site.hardware_classes()) {
    for (const std::string& tag : gpu_tags_of(*hardware)) {
      any = true;
      all &= contains(hardware->tags, tag);
    }
  }
  if (any && all) site.gpu_tags = true;
  const auto differs = [](const Node& node) {
    return node.weight != derived_weight(*node.hardware);
  };
  site.weights_stated =
      std::ranges::any_of(site.nodes, [](auto& node) { return node.weight != 1; }) &&
      std::ranges::any_of(site.nodes, differs);
}

}  // namespace

Result<Cluster> inventory_of(Cluster slurm, const ConfFiles& files) {
  Cluster site = std::move(slurm);
  if (!files.gres.empty()) HETQ_TRY(add_gres_conf(site, files));
  if (!files.topology.empty()) HETQ_TRY(add_switches(site, files));
  const auto is_out = [&](const Node& node) {
    return site.now && node.queued && node.state != NodeState::kUp &&
           node.state != NodeState::kDead;
  };
  warn_of(site, "out of service just now, which the file does not record", is_out);
  for (Node& node : site.nodes) {
    if (!is_out(node)) continue;
    node.state = NodeState::kUp;
    node.reason.clear();
  }
  site.accounts.clear();
  std::set<std::string> accounts;
  for (Partition& partition : site.partitions) {
    partition
        .defaults = {};  // Its own are among its settings, and the cluster's stay in slurm.conf.
    for (const std::string& name : partition.accounts.allowed) {
      if (accounts.insert(name).second) site.accounts.push_back({name});
    }
  }
  leave_out_what_follows(site);
  return site;
}

void warn_of_unknown_models(Cluster& site) {
  warn_of(site, "Slurm does not tell the exact GPU model; state it, or let `hetq discover` find it",
          [](const Node& node) {
            return std::ranges::any_of(node.hardware->gpus, [](const GpuSet& set) {
              return !set.model->shared(&GpuSpec::vram_gb) ||
                     set.model->shared(&GpuSpec::family).empty();
            });
          });
}

Result<Cluster> nodes_of_gres_conf(const std::string& path, const FileReader& read_file) {
  std::map<std::string, Strings> resources;
  for (const GresLine& each : HETQ_TRY(read_gres_lines(path, read_file))) {
    const std::string_view type = each.line.get("Type");
    const std::string_view count = each.line.get("Count");
    for (const std::string& node : each.nodes.empty() ? Strings{"localhost"} : each.nodes) {
      if (each.line.get("Name").empty()) continue;
      resources[node].push_back(
          fmt::format("{}{}{}:{}", each.line.get("Name"), type.empty() ? "" : ":", type,
                      count.empty() ? std::to_string(each.files.size()) : count));
    }
  }
  if (resources.empty())
    return at(path, bad_input("it lists no devices", "Give the slurm.conf that goes with it."));
  Cluster site{.partitions_implied = true};
  for (const auto& [name, items] : resources) {
    Hardware hardware;
    HETQ_TRY(at(path, add_gres(join(items, ","), hardware)));
    site.nodes.push_back({name, std::make_shared<const Hardware>(std::move(hardware))});
  }
  return site;
}

Cluster with_earlier_facts(Cluster imported, const Cluster& earlier) {
  const std::vector<Account> used = imported.accounts;
  add_site_facts(imported, earlier);
  Cluster site = earlier;
  for (const Account& account : used) {
    if (std::ranges::find(site.accounts, account.name, &Account::name) == site.accounts.end())
      site.accounts.push_back(account);
  }
  const auto stated = earlier.node_index();
  for (Node& node : imported.nodes) {
    const auto old = stated.find(node.name);
    // What such a host holds in Slurm is only the layout of the moment.
    if (old != stated.end() && dynamic_pool_of(earlier.nodes[old->second], earlier) != nullptr)
      node = earlier.nodes[old->second];
    if (old != stated.end()) node.login = earlier.nodes[old->second].login;
  }
  if (!imported.switches.empty()) site.switches = std::move(imported.switches);
  if (!imported.name.empty()) site.name = imported.name;
  site.nodes = std::move(imported.nodes);
  site.partitions = std::move(imported.partitions);
  site.partitions_implied = imported.partitions_implied;
  site.every_partition_must_fit = imported.every_partition_must_fit;
  site.warnings = std::move(imported.warnings);
  if (site.gpu_tags == true) site.gpu_tags.reset();
  if (site.gpu_tags != false) leave_out_what_follows(site);
  site.weights_stated = imported.weights_stated;
  return site;
}

}  // namespace hetq
