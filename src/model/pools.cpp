#include "model/pools.hpp"

#include <fmt/format.h>

#include <climits>
#include <utility>

namespace hetq {
namespace {

constexpr std::string_view kPartitionTagStart = "hetq_in_";
constexpr std::string_view kPlaceholderMiddle = "-placeholder-";

/// Shares one copy among the nodes that get the same count.
class Recounter {
 public:
  void recount(Node& node, int count) {
    auto& copy = copies_[{node.hardware, count}];
    if (!copy) {
      Hardware hardware = *node.hardware;
      GpuSet& set = hardware.gpus.front();
      set.count = count;
      set.device_files = set.cores = set.links = {};
      copy = std::make_shared<const Hardware>(std::move(hardware));
    }
    node.hardware = copy;
  }

 private:
  std::map<std::pair<std::shared_ptr<const Hardware>, int>, std::shared_ptr<const Hardware>>
      copies_;
};

void open_pool(Cluster& cluster, size_t index) {
  Pool& pool = cluster.pools[index];
  std::vector<Node*> hosts;
  int movable = pool.gpus;
  for (const int count : pool.gpus == 0 ? pool.home : std::vector<int>()) movable += count;
  int unplaced = movable;
  for (Node& node : cluster.nodes) {
    const std::vector<GpuSet>& sets = node.hardware->gpus;
    const auto set = std::ranges::find(sets, pool.name, &GpuSet::pool);
    if (set == sets.end()) continue;
    const bool other_model = !hosts.empty() && hosts[0]->hardware->gpus[0].model != set->model;
    const bool fixed = sets.size() > 1 || other_model || node.state == NodeState::kDead ||
                       contains(pool.pinned, node.name);
    if (fixed) movable -= set->count;
    if (fixed || node.queued) unplaced -= set->count;
    if (!fixed) hosts.push_back(&node);
  }
  pool.movable = std::max(0, movable);
  Recounter recounter;
  for (Node* node : hosts) {
    const auto position =
        static_cast<size_t>(std::ranges::find(pool.hosts, node->name) - pool.hosts.begin());
    int attached = node->hardware->gpus[0].count;
    // Slurm does not see such a host, which is taken to have its own while the rest add up.
    if (!node->queued) unplaced -= attached = std::clamp(unplaced, 0, attached);
    node->pooled = {index, attached, position < pool.home.size() ? pool.home[position] : attached};
    if (node->queued)
      recounter.recount(
          *node, std::max(attached, std::min(*pool.movable, pool.most_per_host.value_or(INT_MAX))));
    if (node->reason != kMovingReason) continue;
    node->state = NodeState::kUp;
    node->promised = true;
  }
}

}  // namespace

std::string partition_tag(std::string_view partition) {
  return fmt::format("{}{}", kPartitionTagStart, partition);
}

std::string placeholder_name(std::string_view pool, size_t number) {
  return fmt::format("{}{}{}", pool, kPlaceholderMiddle, number);
}

void drop_placeholders(Cluster& cluster) {
  const auto is_own = [](const std::string& tag) { return tag.starts_with(kPartitionTagStart); };
  const auto is_tagged = [&](const Hardware* hardware) {
    return std::ranges::any_of(hardware->tags, is_own);
  };
  if (std::ranges::none_of(cluster.hardware_classes(), is_tagged)) return;
  std::vector<std::optional<size_t>> positions;
  for (Node& node : std::exchange(cluster.nodes, {})) {
    const size_t middle = node.name.rfind(kPlaceholderMiddle);
    const bool goes = middle != std::string::npos && is_tagged(node.hardware.get());
    positions.push_back(goes ? std::nullopt : std::optional(cluster.nodes.size()));
    goes ? add_unique(cluster.prepared_pools, node.name.substr(0, middle))
         : cluster.nodes.push_back(std::move(node));
  }
  for (Partition& partition : cluster.partitions) {
    std::erase_if(partition.nodes, [&](size_t node) { return !positions[node]; });
    for (size_t& node : partition.nodes) node = *positions[node];
  }
  change_hardware(cluster, [&](Hardware& hardware) { std::erase_if(hardware.tags, is_own); });
}

void open_pools(Cluster& cluster, WhichPools which) {
  for (size_t i = 0; i < cluster.pools.size(); ++i) {
    const Pool& pool = cluster.pools[i];
    const bool wanted =
        which == WhichPools::kDriven ? pool.driven() : contains(cluster.prepared_pools, pool.name);
    if (!pool.movable && (wanted || which == WhichPools::kAll)) open_pool(cluster, i);
  }
}

std::vector<size_t> hosts_of(const Cluster& cluster, size_t pool) {
  std::vector<size_t> hosts;
  for (size_t node = 0; node < cluster.nodes.size(); ++node) {
    if (cluster.nodes[node].pooled && cluster.nodes[node].pooled->pool == pool)
      hosts.push_back(node);
  }
  return hosts;
}

void fix_layout(Cluster& cluster, size_t pool, const std::vector<int>& counts) {
  Recounter recounter;
  auto count = counts.begin();
  for (const size_t node : hosts_of(cluster, pool)) {
    recounter.recount(cluster.nodes[node], *count++);
    cluster.nodes[node].pooled.reset();
  }
  cluster.pools[pool].movable.reset();
}

const Pool* dynamic_pool_of(const Node& node, const Cluster& site) {
  if (!node.queued || node.state == NodeState::kDead || node.hardware->gpus.size() != 1)
    return nullptr;
  const auto pool = std::ranges::find(site.pools, node.hardware->gpus[0].pool, &Pool::name);
  return pool != site.pools.end() && pool->driven() && !contains(pool->pinned, node.name) ? &*pool
                                                                                          : nullptr;
}

}  // namespace hetq
