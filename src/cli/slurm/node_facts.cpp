#include "cli/slurm/node_facts.hpp"

#include <fmt/format.h>

#include <set>

#include "slurmtext/control_text.hpp"

namespace hetq::slurm {
namespace {

std::string gres_name(const GpuSet& set) { return set.type.empty() ? "gpu" : "gpu:" + set.type; }

}  // namespace

NodeFacts::NodeFacts(const LocalCluster& local, size_t index)
    : node(local.cluster.nodes[index]),
      hardware(*node.hardware),
      status(local.nodes[index]),
      reserved(std::ranges::any_of(local.cluster.reservations, [&](const Reservation& each) {
        return each.gpus == 0 && each.start <= local.cluster.now && contains(each.nodes, node.name);
      })) {}

std::string NodeFacts::long_state() const {
  const bool idle = node.used.cpus == 0;
  if (down()) return "down";
  if (out()) return idle ? "drained" : "draining";
  return idle && reserved ? "reserved" : std::string(node.state_word());
}

std::string NodeFacts::short_state() const {
  static const std::map<std::string, std::string> shorter = {{"drained", "drain"},
                                                             {"draining", "drng"},
                                                             {"reserved", "resv"},
                                                             {"mixed", "mix"},
                                                             {"allocated", "alloc"}};
  const auto found = shorter.find(long_state());
  return found != shorter.end() ? found->second : long_state();
}

std::string NodeFacts::full_state() const {
  std::string state = node.used.cpus < hardware.cpus ? "MIXED" : "ALLOCATED";
  if (node.used.cpus == 0) state = "IDLE";
  if (down()) state = "DOWN";
  return state + (node.state == NodeState::kDraining ? "+DRAIN" : "") +
         (reserved ? "+RESERVED" : "");
}

int NodeFacts::state_rank() const {
  const Strings ascending = {"down",     "idle",    "allocated", "mixed",
                             "reserved", "drained", "draining"};
  return static_cast<int>(std::ranges::find(ascending, long_state()) - ascending.begin());
}

std::string NodeFacts::reason() const {
  return out() && node.reason.empty() ? std::string(node.state_word()) : node.reason;
}

std::string NodeFacts::features() const { return or_null(join(hardware.tags, ",")); }

std::string NodeFacts::gres() const {
  Strings items;
  for (size_t set = 0; set < hardware.gpus.size(); ++set) {
    if (node.gpus_in(set) > 0)
      items.push_back(fmt::format("{}:{}", gres_name(hardware.gpus[set]), node.gpus_in(set)));
  }
  return or_null(join(items, ","));
}

std::string NodeFacts::gres_used() const {
  Strings items;
  for (size_t set = 0; set < hardware.gpus.size(); ++set) {
    std::vector<int> busy = status.busy_gpus;
    std::erase_if(busy, [&](int gpu) { return hardware.set_of(gpu) != set; });
    items.push_back(fmt::format("{}:{}(IDX:{})", gres_name(hardware.gpus[set]), busy.size(),
                                busy.empty() ? "N/A" : fold_ranges(busy)));
  }
  return items.empty() ? "gpu:0" : join(items, ",");
}

std::vector<size_t> queued_nodes(const Cluster& cluster) {
  std::set<size_t> nodes;
  for (const Partition& partition : cluster.partitions)
    nodes.insert(partition.nodes.begin(), partition.nodes.end());
  return {nodes.begin(), nodes.end()};
}

}  // namespace hetq::slurm
