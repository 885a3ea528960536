#include "app/hardware.hpp"

#include <set>

#include "app/discovery.hpp"
#include "match/matcher.hpp"
#include "site/overlay.hpp"

namespace hetq {
namespace {

/// The matcher decides who may use what.
void add_access(const Survey& survey, std::vector<GpuSummary>& summaries) {
  const Query one_gpu{.request = {.gpus_per_node = {{"", 1}}, .account = survey.account},
                      .has_needs = true,
                      .any_partition = true};
  for (const Route& route : match(one_gpu, survey.cluster).routes) {
    const auto summary = std::ranges::find(summaries, route.model, &GpuSummary::model);
    if (summary == summaries.end()) continue;
    summary->usable = true;
    add_all_unique(summary->accounts, route.accounts);
  }
}

void add_topology(Node& node, const Cluster& found) {
  Cluster one{.nodes = {node}};
  add_site_facts(one, found);
  node.hardware = one.nodes[0].hardware;
}

}  // namespace

Result<Survey> survey(Engine& engine, const std::string& target, const Request& filter,
                      Detail detail) {
  Survey result{.cluster = HETQ_TRY(engine.cluster(detail)), .account = filter.account};
  Cluster& cluster = result.cluster;
  if (cluster.name.empty()) cluster.name = target;
  auto query = make_query(filter, cluster);
  if (!query) {
    query.error().place.clear();
    return Failure(query.error());
  }
  const std::set<std::string_view> named(filter.nodelist.begin(), filter.nodelist.end());
  const auto partitions = cluster.partitions_by_node();
  std::map<const Hardware*, std::optional<std::vector<size_t>>> sets_by_class;
  for (const Hardware* hardware : cluster.hardware_classes()) {
    std::vector<size_t> sets;
    for (size_t i = 0; i < hardware->gpus.size(); ++i) {
      if (admits(query->constraint, {hardware, &hardware->gpus[i]})) sets.push_back(i);
    }
    if (!sets.empty() || admits(query->constraint, {hardware})) sets_by_class[hardware] = sets;
  }
  for (size_t i = 0; i < cluster.nodes.size(); ++i) {
    const auto wanted = [&](const Partition* partition) {
      return contains(filter.partitions, partition->name);
    };
    if (!filter.partitions.empty() && std::ranges::none_of(partitions[i], wanted)) continue;
    if (!named.empty() && !named.contains(cluster.nodes[i].name)) continue;
    if (const auto& sets = sets_by_class[cluster.nodes[i].hardware.get()])
      result.nodes.emplace_back(i, *sets);
  }
  result.in_full = named.size() == 1 && result.nodes.size() == 1;
  // The one-machine engine keeps no more of the topology than it schedules with.
  const bool is_this_machine = target == "local" && cluster.name == "local";
  if (result.in_full && is_this_machine) {
    const Result<Discovery> here = discover({"local"}, cluster.catalogue, "");
    if (here) add_topology(cluster.nodes[0], here->found);
  }
  return result;
}

std::vector<GpuSummary> summarise_gpus(const Survey& survey) {
  const auto partitions = survey.cluster.partitions_by_node();
  std::vector<GpuSummary> summaries;
  for (const auto& [index, sets] : survey.nodes) {
    const Node& node = survey.cluster.nodes[index];
    for (const size_t i : sets) {
      const GpuSet& set = node.hardware->gpus[i];
      auto summary = std::ranges::find(summaries, set.model.get(), &GpuSummary::model);
      if (summary == summaries.end())
        summary = summaries.insert(summary, {.model = set.model.get(), .stand_in = set.stand_in});
      (node.state == NodeState::kDead ? summary->dead : summary->count) += node.gpus_in(i);
      if (node.state == NodeState::kDown || node.state == NodeState::kDraining)
        summary->out_of_service += node.gpus_in(i);
      for (const GpuNote& note : node.gpu_notes) {
        if (note.set == i && note.drained && node.state == NodeState::kUp)
          ++summary->out_of_service;
      }
      summary->free += node.free_gpus(i);
      summary->nodes.push_back(node.name);
      if (node.ssh) summary->ssh_nodes.push_back(node.name);
      if (!set.pool.empty()) add_unique(summary->pools, set.pool);
      for (const Partition* partition : partitions[index])
        add_unique(summary->partitions, partition->name);
    }
  }
  add_access(survey, summaries);
  std::ranges::stable_sort(summaries, std::greater<>(), [](const GpuSummary& summary) {
    const GpuSpec& spec = summary.model->variants.front();
    return std::tuple(summary.count > 0, spec.vram_gb, spec.bandwidth_gbs);
  });
  return summaries;
}

}  // namespace hetq
