#include "site/page_facts.hpp"

#include <fmt/format.h>

#include "model/hostlist.hpp"
#include "site/markdown.hpp"

namespace hetq {

std::vector<ModelOnSite> models_on(const Cluster& site) {
  std::vector<ModelOnSite> models;
  for (size_t i = 0; i < site.nodes.size(); ++i) {
    for (const GpuSet& set : site.nodes[i].hardware->gpus) {
      auto entry = std::ranges::find(models, set.model.get(), &ModelOnSite::model);
      if (entry == models.end()) entry = models.insert(entry, {set.model.get()});
      if (entry->nodes.empty() || entry->nodes.back() != i) entry->nodes.push_back(i);
      entry->count += site.nodes[i].state == NodeState::kDead ? 0 : set.count;
      entry->most_on_a_node = std::max(entry->most_on_a_node, set.count);
      if (!set.pool.empty()) add_unique(entry->pools, set.pool);
    }
  }
  std::ranges::stable_sort(models, {}, [](const ModelOnSite& each) {
    const GpuSpec& spec = each.model->variants.front();
    return std::tuple(spec.vendor != "nvidia", spec.vendor, spec.vram_gb, spec.bandwidth_gbs);
  });
  return models;
}

Reach reach_of(const std::vector<size_t>& nodes, const Cluster& site) {
  Reach reach;
  for (const Partition& partition : site.partitions) {
    const auto is_in = [&](size_t node) {
      return std::ranges::binary_search(partition.nodes, node);
    };
    if (std::ranges::none_of(nodes, is_in)) continue;
    reach.partitions.push_back(markdown::code(partition.name) + (partition.up ? "" : " (down)"));
    if (partition.up) add_unique(reach.ways, "Slurm");
    add_all_unique(reach.accounts, partition.accounts.allowed);
  }
  for (const size_t node : nodes) {
    if (site.nodes[node].ssh) add_unique(reach.ways, "SSH");
    add_all_unique(reach.accounts, site.nodes[node].accounts);
  }
  return reach;
}

std::string status_of(const std::vector<size_t>& nodes, const Cluster& site) {
  std::map<std::string_view, std::vector<size_t>> out_of_service;
  for (const size_t node : nodes) {
    if (site.nodes[node].state != NodeState::kUp)
      out_of_service[site.nodes[node].state_word()].push_back(node);
  }
  Strings parts;
  for (const auto& [state, some] : out_of_service) {
    parts.push_back(some.size() == nodes.size()
                        ? upper(state.substr(0, 1)) + std::string(state.substr(1))
                        : fmt::format("{} {}", hosts_cell(some, site), state));
  }
  return parts.empty() ? "In service" : join(parts, "; ");
}

std::string hosts_cell(const std::vector<size_t>& nodes, const Cluster& site) {
  return markdown::codes(split_list(fold_hosts(site.node_names(nodes))));
}

}  // namespace hetq
