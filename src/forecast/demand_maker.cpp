#include "forecast/demand_maker.hpp"

#include <set>

#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

/// The berths of one group. A job that hetq places takes GPUs of one set.
std::vector<Berth> berths_on(const std::shared_ptr<const NodeGroup>& group, const Demand& demand,
                             bool by_model, const Group* alternative) {
  const Hardware& hardware = *group->hardware;
  const bool by_set =
      demand.shape.gpus_per_node > 0 && (by_model || demand.shape.typed_per_node.size() == 1);
  std::vector<Berth> berths;
  for (size_t set = 0; set < (by_set ? hardware.gpus.size() : 1); ++set) {
    const Subject subject{&hardware, by_set ? &hardware.gpus[set] : nullptr};
    if (admits(demand.constraint, subject) &&
        (alternative == nullptr || alternative->judge(subject) == Truth::kTrue)) {
      berths.push_back({group, by_set ? static_cast<int>(set) : Place::kAnySet});
    }
  }
  return berths;
}

/// Slurm shows some jobs on one node that it is free to spread over several.
Request loosened(Request request) {
  request.min_nodes = request.max_nodes = request.min_cpus = std::nullopt;
  return request;
}

}  // namespace

DemandMaker::DemandMaker(const Cluster& cluster) : cluster_(cluster) {
  for (const Partition& partition : cluster.partitions) max_times_.push_back(partition.max_time);
  std::ranges::sort(max_times_);
}

std::vector<const Partition*> DemandMaker::partitions_of(const Request& request) const {
  std::vector<const Partition*> partitions;
  for (const std::string& name : request.partitions) {
    if (const Partition* known = cluster_.find_partition(name)) partitions.push_back(known);
  }
  if (!partitions.empty()) return partitions;
  if (const Partition* usual = cluster_.default_partition()) return {usual};
  for (const Partition& partition : cluster_.partitions) {
    if (!partition.by_request_only) partitions.push_back(&partition);
  }
  return partitions;
}

std::shared_ptr<const Demand> DemandMaker::demand_of(const std::shared_ptr<const Request>& request,
                                                     std::optional<Duration> time_limit) {
  const ptrdiff_t too_short =
      std::ranges::lower_bound(max_times_, time_limit.value_or(Duration(0))) - max_times_.begin();
  const auto [seen, is_new] = seen_.try_emplace({request, too_short});
  if (!is_new) return seen->second;
  Strings key = request_flags(*request);
  key.push_back(std::to_string(too_short));
  const auto [known, is_unknown] = by_flags_.try_emplace(join(key, "\n"));
  if (is_unknown) known->second = make(*request, time_limit);
  if (is_unknown && !known->second && request->max_nodes == 1 &&
      (request->tasks > 1 || total(request->gpus) > 1) && !cluster_.policy.by_turns) {
    known->second = make(loosened(*request), time_limit);
  }
  return seen->second = known->second;
}

std::shared_ptr<const Demand> DemandMaker::make(Request request,
                                                std::optional<Duration> time_limit) {
  const auto [constraint, is_new] = constraints_.try_emplace(request.constraint);
  if (is_new) constraint->second = parse_constraint(request.constraint, cluster_);
  if (!constraint->second) return nullptr;
  if (!cluster_.memory_is_counted) request.memory = Bytes(1);
  const std::vector<const Partition*> partitions = partitions_of(request);
  request.exclusive |=
      !partitions.empty() && std::ranges::all_of(partitions, &Partition::whole_nodes);
  request.other_gres.clear();
  Demand demand = bare_demand({.request = std::move(request), .constraint = *constraint->second});
  for (const Partition* partition : partitions) {
    if (time_limit <= partition->max_time) add_options(demand, *partition);
  }
  return demand.options.empty() ? nullptr : std::make_shared<const Demand>(std::move(demand));
}

void DemandMaker::add_options(Demand& demand, const Partition& partition) {
  const bool by_model =
      demand.constraint.has_needs() || asks_for_soonest(demand.request) || !cluster_.slurm_places;
  std::vector<const Group*> alternatives = {nullptr};
  for (const Clause& clause : demand.constraint.clauses) {
    if (clause.kind != Clause::Kind::kSameForAll || demand.shape.max_nodes == 1) continue;
    alternatives.clear();
    for (const Group& group : clause.groups) alternatives.push_back(&group);
  }
  const ptrdiff_t first = std::ssize(demand.options);
  for (const Group* alternative : alternatives) {
    std::vector<Berth> berths;
    for (const auto& group : groups_for(partition, demand.request))
      std::ranges::move(berths_on(group, demand, by_model, alternative),
                        std::back_inserter(berths));
    Demand whole = demand;
    whole.options = {make_option(demand, partition, std::move(berths))};
    const std::vector<const GpuModel*> models = models_of(whole);
    for (size_t i = 0; by_model && i < models.size(); ++i)
      std::ranges::move(narrowed(whole, {models[i]}).options, std::back_inserter(demand.options));
    if ((!by_model || models.empty()) && whole.options[0].fewest_nodes > 0)
      demand.options.push_back(std::move(whole.options[0]));
  }
  std::stable_sort(demand.options.begin() + first, demand.options.end(), [](auto& a, auto& b) {
    const auto rank = [](const Demand::Option& option) {
      return std::pair(option.berths.front().group->weight,
                       option.model != nullptr ? option.model->least_memory() : Bytes());
    };
    return rank(a) < rank(b);
  });
}

const NodeGroups& DemandMaker::groups_for(const Partition& partition, const Request& request) {
  const bool only_named = std::ssize(request.nodelist) >= request.max_nodes.value_or(INT_MAX);
  const Strings& names = only_named ? request.nodelist : request.exclude;
  const auto [known, is_new] =
      groups_.try_emplace(partition.name + (only_named ? "\n+" : "\n-") + join(names, ","));
  if (!is_new) return known->second;
  const std::set<std::string_view> named(names.begin(), names.end());
  std::vector<size_t> nodes = partition.nodes;
  std::erase_if(nodes, [&](size_t node) {
    return cluster_.nodes[node].state != NodeState::kUp ||
           named.contains(cluster_.nodes[node].name) != only_named;
  });
  return known->second = group_nodes(nodes, cluster_);
}

Demand narrowed(const Demand& demand, const std::vector<const GpuModel*>& models) {
  Demand narrow = demand;
  narrow.options.clear();
  for (const Demand::Option& option : demand.options) {
    std::vector<Berth> berths = option.berths;
    std::erase_if(berths, [&](const Berth& berth) { return !contains(models, berth.model); });
    Demand::Option kept = make_option(demand, *option.partition, std::move(berths));
    if (kept.fewest_nodes > 0) narrow.options.push_back(std::move(kept));
  }
  return narrow;
}

}  // namespace hetq
