#include "forecast/what_if.hpp"

#include <fmt/format.h>

#include "model/identify.hpp"

namespace hetq {
namespace {

constexpr int64_t kMostAdded = 100'000;

/// The node to copy, and which of its sets has the model; kNew where the cluster lacks that.
struct Pattern {
  static constexpr size_t kNew = SIZE_MAX;
  size_t node = 0;
  size_t set = kNew;
};

Result<Pattern> pattern_for(const Cluster& cluster, const std::string& name) {
  const auto hint = cluster.catalogue->read_name(name);
  const auto in_partitions = cluster.partitions_by_node();
  std::optional<std::pair<std::tuple<bool, int, int>, Pattern>> best;
  for (size_t node = 0; node < cluster.nodes.size(); ++node) {
    const Hardware& hardware = *cluster.nodes[node].hardware;
    Pattern pattern{node};
    for (size_t set = 0; set < hardware.gpus.size(); ++set) {
      const auto admitted = [&](const GpuSpec& spec) {
        return hint && hint->names_model && hint->admits(spec);
      };
      if (lower(hardware.gpus[set].type) == lower(name) ||
          std::ranges::all_of(hardware.gpus[set].model->variants, admitted))
        pattern.set = set;
    }
    const std::tuple rank(pattern.set != Pattern::kNew, hardware.gpu_count(), hardware.cpus);
    if (!in_partitions[node].empty() && (!best || rank > best->first)) best = {rank, pattern};
  }
  if (best && (best->second.set != Pattern::kNew || (hint && hint->names_model)))
    return best->second;
  return bad_input(
      fmt::format("'{}' is not a GPU that hetq knows", name),
      suggest(name, cluster.catalogue->aliases(), "`hetq gpus --catalogue` lists them."));
}

Node node_like(const Cluster& cluster, Pattern pattern, const std::string& name) {
  constexpr int kUsualPerNode = 8;
  const Node& old = cluster.nodes[pattern.node];
  Hardware hardware = *old.hardware;
  Node node{.weight = old.weight};
  if (pattern.set != Pattern::kNew) {
    hardware.gpus = {hardware.gpus[pattern.set]};
  } else {
    for (const Node& other : cluster.nodes) {
      if (other.hardware->gpus.empty()) continue;
      node.weight = std::min(node.weight, other.weight - 1);
      std::erase_if(hardware.tags, [&](auto& tag) { return !contains(other.hardware->tags, tag); });
    }
    std::erase_if(hardware.tags,
                  [&](auto& tag) { return cluster.catalogue->read_tag(tag).has_value(); });
    hardware.gpus = {{lower(name), hardware.gpus.empty() ? kUsualPerNode : hardware.gpu_count()}};
  }
  node.hardware = std::make_shared<const Hardware>(std::move(hardware));
  return node;
}

Status add_gpus(Cluster& cluster, std::string_view item) {
  const size_t colon = std::min(item.rfind(':'), item.size());
  const std::string name(trim(item.substr(0, colon)));
  const auto count = to_integer(trim(item.substr(std::min(colon + 1, item.size()))));
  if (!count || *count < 1 || *count > kMostAdded) {
    return bad_input(fmt::format("'{}' is not a GPU and a count of up to {}", item, kMostAdded),
                     "Write it like h200:8.");
  }
  const Pattern pattern = HETQ_TRY(pattern_for(cluster, name));
  Node node = node_like(cluster, pattern, name);
  node.pooled.reset();
  const int each = std::max(1, node.hardware->gpu_count());
  for (int64_t left = *count; left > 0; left -= each) {
    if (left < each) {
      Hardware last = *node.hardware;
      last.gpus.front().count = static_cast<int>(left);
      node.hardware = std::make_shared<const Hardware>(std::move(last));
    }
    for (Partition& partition : cluster.partitions) {
      if (std::ranges::binary_search(partition.nodes, pattern.node))
        partition.nodes.push_back(cluster.nodes.size());
    }
    node.name = fmt::format("added{}", cluster.nodes.size());
    cluster.nodes.push_back(node);
  }
  identify_hardware(cluster);
  return {};
}

}  // namespace

Result<Cluster> with_more_gpus(Cluster cluster, std::string_view addition) {
  for (const std::string_view item : split(addition, ',')) HETQ_TRY(add_gpus(cluster, item));
  return cluster;
}

}  // namespace hetq
