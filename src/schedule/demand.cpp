#include "schedule/demand.hpp"

namespace hetq {
namespace {

int64_t divide_up(int64_t whole, int64_t part) { return part > 0 ? (whole + part - 1) / part : 0; }

Footprint footprint(const Demand& demand, const Partition& partition, const Berth& berth,
                    int64_t tasks, int64_t gpus) {
  const Usage usage = usage_on(demand.request, *berth.group->hardware, partition, tasks, gpus);
  return {usage.cpus, demand.request.gpu_share ? 0 : static_cast<int>(gpus), usage.memory};
}

/// Sets the fewest nodes, and each berth's share of the job on so many.
void spread_evenly(const Demand& demand, const std::vector<Capacity>& capacities,
                   Demand::Option& option) {
  const Shape& shape = demand.shape;
  const Request& request = demand.request;
  std::vector<int64_t> counts;
  for (const Capacity& capacity : capacities) {
    counts.push_back(std::max<int64_t>({shape.min_nodes, option.partition->min_nodes,
                                        divide_up(shape.gpus, capacity.gpus),
                                        divide_up(shape.tasks, capacity.tasks)}));
  }
  // A few large nodes may not be enough, where many smaller ones are.
  const auto enough = [&](int64_t count) {
    int64_t nodes = 0;
    for (size_t i = 0; i < counts.size(); ++i)
      nodes += counts[i] <= count ? static_cast<int64_t>(option.berths[i].group->nodes.size()) : 0;
    return count <= std::min<int64_t>(nodes, option.most_nodes);
  };
  int64_t nodes = INT_MAX;
  for (const int64_t count : counts) {
    if (count < nodes && enough(count)) nodes = count;
  }
  option.otherwise = true;
  if (nodes == INT_MAX) return;
  int64_t tasks =
      shape.tasks > 0 ? divide_up(shape.tasks, nodes) : request.tasks_per_node.value_or(1);
  int64_t gpus = std::max(shape.gpus_per_node, divide_up(shape.gpus, nodes));
  if (!request.gpus_per_task.empty()) gpus = tasks * total(request.gpus_per_task);
  if (request.tasks_per_gpu && gpus > 0) tasks = gpus * *request.tasks_per_gpu;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] <= nodes)
      option.berths[i].even = footprint(demand, *option.partition, option.berths[i], tasks, gpus);
  }
  option.fewest_nodes = static_cast<int>(nodes);
  option.tasks_each = static_cast<int>(tasks);
  option.evenly = shape.tasks % nodes == 0 && shape.gpus % nodes == 0 && !request.gpu_share &&
                  request.nodelist.empty() && !demand.constraint.has_counts() &&
                  shape.typed_per_node.size() < 2;
  const bool divisible = shape.gpus > nodes * shape.gpus_per_node ||
                         (shape.tasks > nodes && !request.tasks_per_node && !request.min_cpus);
  option.otherwise = !option.evenly || (divisible && option.most_nodes > 1);
}

}  // namespace

NodeGroups group_nodes(const std::vector<size_t>& nodes, const Cluster& cluster) {
  std::map<std::pair<const Hardware*, int>, NodeGroup*> known;
  NodeGroups groups;
  for (const size_t index : nodes) {
    const Node& node = cluster.nodes[index];
    NodeGroup*& group = known[{node.hardware.get(), node.weight}];
    if (group == nullptr) {
      auto made = std::make_shared<NodeGroup>(NodeGroup{node.hardware.get(), node.weight});
      group = made.get();
      groups.push_back(std::move(made));
    }
    group->nodes.add(index);
  }
  return groups;
}

Demand bare_demand(const Query& query) {
  Demand demand{query.request, query.constraint, Shape(query.request)};
  demand.must_link = std::ranges::any_of(query.constraint.clauses, [](const Clause& clause) {
    const auto terms = clause.terms();
    return std::ranges::all_of(terms, [](const Term* term) {
      return term->need && (lower(term->text) == "nvlink" || lower(term->text) == "xgmi");
    });
  });
  return demand;
}

Demand::Option make_option(const Demand& demand, const Partition& partition,
                           std::vector<Berth> berths) {
  const Shape& shape = demand.shape;
  Demand::Option option{
      &partition, {}, std::min(shape.max_nodes, partition.max_nodes.value_or(INT_MAX))};
  std::ranges::stable_sort(berths, {}, [](const Berth& berth) { return berth.group->weight; });
  std::vector<Capacity> capacities;
  for (Berth& berth : berths) {
    const Hardware& hardware = *berth.group->hardware;
    const Capacity capacity =
        capacity_of(demand.request, shape, hardware, berth.set, {}, &partition);
    if (capacity.shortage != Shortage::kNone) continue;
    if (shape.gpus_per_node > 0 && (berth.set >= 0 || hardware.gpus.size() == 1))
      berth.model = hardware.gpus[static_cast<size_t>(std::max(0, berth.set))].model.get();
    berth.least = footprint(demand, partition, berth, 1, shape.gpus_per_node);
    berth.even.reset();
    option.model = option.berths.empty() || option.model == berth.model ? berth.model : nullptr;
    capacities.push_back(capacity);
    option.berths.push_back(std::move(berth));
  }
  spread_evenly(demand, capacities, option);
  return option;
}

Demand make_demand(const Query& query, std::vector<Route> routes, const Cluster& cluster) {
  Demand demand = bare_demand(query);
  const Strings& written = query.request.partitions;
  std::ranges::stable_sort(routes, {}, [&](const Route& route) {
    return std::tuple(!admits(query.prefer, subject_at(cluster, route.places.front())),
                      std::ranges::find(written, route.partition->name) - written.begin(),
                      cluster.nodes[route.places.front().node].weight,
                      route.model != nullptr ? route.model->least_memory() : Bytes());
  });
  // A job with needs waits for the fewest nodes rather than spread over more.
  if (query.has_needs)
    demand.shape.max_nodes =
        std::min(demand.shape.max_nodes, static_cast<int>(fewest_nodes(routes)));
  for (const Route& route : routes) {
    std::map<int, std::vector<size_t>> by_set;
    for (const Place place : route.places) by_set[place.set].push_back(place.node);
    std::vector<Berth> berths;
    for (const auto& [set, nodes] : by_set) {
      for (auto& group : group_nodes(nodes, cluster)) berths.push_back({std::move(group), set});
    }
    demand.options.push_back(make_option(demand, *route.partition, std::move(berths)));
  }
  return demand;
}

bool can_use(const Demand& demand, size_t node) {
  return std::ranges::any_of(demand.options, [&](const Demand::Option& option) {
    return std::ranges::any_of(option.berths,
                               [&](const Berth& berth) { return berth.group->nodes.has(node); });
  });
}

bool wants_gpus_on(const Demand& demand, const std::vector<size_t>& nodes) {
  return demand.shape.gpus_per_node > 0 && demand.request.reservation.empty() &&
         std::ranges::any_of(nodes, [&](size_t node) { return can_use(demand, node); });
}

std::vector<const GpuModel*> models_of(const Demand& demand) {
  std::vector<const GpuModel*> models;
  for (const Demand::Option& option : demand.options) {
    for (const Berth& berth : option.berths) {
      if (berth.model != nullptr) add_unique(models, berth.model);
    }
  }
  return models;
}

}  // namespace hetq
