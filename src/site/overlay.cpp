#include "site/overlay.hpp"

#include "model/identify.hpp"

namespace hetq {
namespace {

Hardware with_site_facts(const Hardware& live, const Hardware& stated,
                         const GpuCatalogue& catalogue) {
  Hardware hardware = live;
  hardware.host = stated.host;
  fill_in(hardware.host, live.host);
  if (live.sockets == 0) hardware.sockets = stated.sockets;
  // Just now it holds none of its pool's GPUs.
  if (live.gpus.empty() && stated.gpus.size() == 1 && !stated.gpus[0].pool.empty())
    hardware.gpus = {{stated.gpus[0].type, 0, stated.gpus[0].model}};
  for (GpuSet& set : hardware.gpus) {
    const bool alone = hardware.gpus.size() == 1;
    const GpuModel seen = set.model ? *set.model : model_shown(set, live, catalogue);
    const bool recognised = seen.recognised();
    // Where the file contradicts what is shown, it is out of date.
    const auto described = std::ranges::find_if(stated.gpus, [&](const GpuSet& each) {
      if (each.stand_in || set.stand_in) return false;
      return recognised ? may_be_same(seen, *each.model)
                        : each.type == set.type || (alone && stated.gpus.size() == 1);
    });
    if (described == stated.gpus.end()) continue;
    set.pool = described->pool;
    set.driver = described->driver;
    set.mode = described->mode;
    if (set.count == described->count) {
      set.device_files = described->device_files;
      set.cores = described->cores;
      set.links = described->links;
    }
    // A loose name in the file must not blur what the tags or the driver make exact.
    if (!recognised || (described->model->recognised() &&
                        described->model->variants.size() <= seen.variants.size()))
      set.model = described->model;
  }
  return hardware;
}

}  // namespace

void add_site_facts(Cluster& cluster, const Cluster& site) {
  cluster.catalogue = site.catalogue;
  const auto stated = site.node_index();
  std::vector<bool> present(site.nodes.size());
  using Shared = std::shared_ptr<const Hardware>;
  std::map<std::pair<Shared, Shared>, Shared> merged;
  for (Node& node : cluster.nodes) {
    const auto entry = stated.find(node.name);
    if (entry == stated.end()) continue;
    present[entry->second] = true;
    const Node& facts = site.nodes[entry->second];
    Shared& hardware = merged[{node.hardware, facts.hardware}];
    if (!hardware)
      hardware = std::make_shared<const Hardware>(
          with_site_facts(*node.hardware, *facts.hardware, *site.catalogue));
    node.hardware = hardware;
    node.ssh = facts.ssh;
    node.accounts = facts.accounts;
    node.notes = facts.notes;
    if (facts.state == NodeState::kDead && node.state != NodeState::kUp)
      node.state = NodeState::kDead;
  }
  // A file that shares no node with the cluster describes another one.
  if (!contains(present, true)) return;
  cluster.help = site.help;
  cluster.unconstrained = site.unconstrained;
  cluster.compilers = site.compilers;
  cluster.workloads = site.workloads;
  cluster.pools = site.pools;
  cluster.accounts = site.accounts;
  for (Partition& partition : cluster.partitions) {
    if (const Partition* known = site.find_partition(partition.name))
      partition.purpose = known->purpose;
  }
  for (size_t i = 0; i < site.nodes.size(); ++i) {
    if (!present[i] && (site.nodes[i].ssh || site.nodes[i].state == NodeState::kDead)) {
      cluster.nodes.push_back(site.nodes[i]);
      cluster.nodes.back().queued = false;
    }
  }
}

}  // namespace hetq
