#include "site/node_groups.hpp"

#include <unordered_map>

#include "model/hostlist.hpp"

namespace hetq {

std::vector<NodeRange> group_nodes(const Cluster& cluster,
                                   const std::function<std::string(const Node&)>& describe) {
  std::vector<NodeRange> groups;
  std::unordered_map<std::string, size_t> by_description;
  for (const Node& node : cluster.nodes) {
    std::string description = describe(node);
    if (description.empty()) continue;
    const auto [known, is_new] = by_description.try_emplace(description, groups.size());
    if (is_new) groups.push_back({.description = std::move(description)});
    groups[known->second].nodes.push_back(&node);
  }
  for (NodeRange& group : groups) {
    Strings names;
    std::unordered_map<std::string_view, const Node*> by_name;
    for (const Node* node : group.nodes) {
      names.push_back(node->name);
      by_name[node->name] = node;
    }
    group.names = fold_hosts(names);
    const Strings order = expand_hosts(group.names).value_or(names);
    group.nodes.clear();
    for (const std::string& name : order) group.nodes.push_back(by_name.at(name));
  }
  return groups;
}

std::function<const std::string&(const Hardware&)> once_per_class(
    std::function<std::string(const Hardware&)> describe) {
  return [describe = std::move(describe), known = std::map<const Hardware*, std::string>()](
             const Hardware& hardware) mutable -> const std::string& {
    const auto [entry, is_new] = known.try_emplace(&hardware);
    if (is_new) entry->second = describe(hardware);
    return entry->second;
  };
}

}  // namespace hetq
