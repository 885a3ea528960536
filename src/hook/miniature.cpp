#include "hook/miniature.hpp"

#include <set>

#include "model/hostlist.hpp"

namespace hetq {

Miniatures::Miniatures(Cluster cluster) {
  const auto partitions = cluster.partitions_by_node();
  std::map<std::tuple<const Hardware*, NodeState, std::vector<const Partition*>>, size_t> known;
  for (size_t i = 0; i < cluster.nodes.size(); ++i) {
    const Node& node = cluster.nodes[i];
    if (!node.queued) continue;
    const auto [entry, is_new] =
        known.try_emplace({node.hardware.get(), node.state, partitions[i]}, kinds_.size());
    if (is_new) kinds_.emplace_back();
    for (size_t p = 0; is_new && p < partitions[i].size(); ++p)
      kinds_.back().partitions.push_back(
          static_cast<size_t>(partitions[i][p] - cluster.partitions.data()));
    kinds_[entry->second].nodes.push_back(nodes_.size());
    by_name_[node.name] = {nodes_.size(), entry->second};
    nodes_.push_back(
        {.name = node.name, .hardware = node.hardware, .state = node.state, .pooled = node.pooled});
  }
  for (NodeKind& kind : kinds_) {
    Strings names;
    for (const size_t node : kind.nodes) names.push_back(nodes_[node].name);
    kind.hosts = fold_hosts(names);
    largest_kind_ = std::max(largest_kind_, names.size());
  }
  frame_ = {.catalogue = cluster.catalogue,
            .partitions = std::move(cluster.partitions),
            .pools = cluster.pools,
            .unconstrained = cluster.unconstrained};
  for (Partition& partition : frame_.partitions) partition.nodes = {};
  tags_ = with(1, {}, {}).tag_counts();
}

Cluster& Miniatures::with(size_t each) {
  const auto [entry, is_new] = made_.try_emplace(each);
  if (is_new) entry->second = with(each, {}, {});
  return entry->second;
}

Cluster Miniatures::with(size_t each, const Strings& required, const Strings& excluded) const {
  std::vector<std::set<size_t>> chosen(kinds_.size());
  std::vector<bool> barred(excluded.empty() ? 0 : nodes_.size());
  for (const std::string& name : excluded) {
    if (const auto node = by_name_.find(name); node != by_name_.end())
      barred[node->second.first] = true;
  }
  for (const std::string& name : required) {
    if (const auto node = by_name_.find(name); node != by_name_.end())
      chosen[node->second.second].insert(node->second.first);
  }
  Cluster small = frame_;
  for (size_t k = 0; k < kinds_.size(); ++k) {
    const size_t wanted = chosen[k].size() + each;
    for (auto node = kinds_[k].nodes.begin();
         node != kinds_[k].nodes.end() && chosen[k].size() < wanted; ++node) {
      if (barred.empty() || !barred[*node]) chosen[k].insert(chosen[k].end(), *node);
    }
    for (const size_t node : chosen[k]) {
      for (const size_t partition : kinds_[k].partitions)
        small.partitions[partition].nodes.push_back(small.nodes.size());
      small.nodes.push_back(nodes_[node]);
    }
  }
  small.counted_tags = tags_;
  return small;
}

std::string Miniatures::all_like(const Strings& names) const {
  std::set<size_t> kinds;
  for (const std::string& name : names) kinds.insert(by_name_.at(name).second);
  Strings hosts;
  for (const size_t kind : kinds) hosts.push_back(kinds_[kind].hosts);
  return join(hosts, ",");
}

}  // namespace hetq
