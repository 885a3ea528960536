#include "schedule/placement.hpp"

#include <numeric>
#include <set>

#include "match/select.hpp"
#include "schedule/topology.hpp"

namespace hetq {
namespace {

/// One node as a job finds it.
struct Room {
  Slot slot;
  Occupancy held;
  std::vector<int> free_gpus;  ///< Those that the job could take.
  /// The node's weight, its unheld GPUs, whether it has any, and its unheld CPUs. Less is better.
  std::tuple<int, int, bool, int> slack;
};

std::optional<Room> room_at(Place place, const Demand& demand, const Partition& partition,
                            const Timeline& timeline, const Window& window) {
  std::optional<Occupancy> held = timeline.occupancy(place.node, window);
  if (!held) return std::nullopt;
  const Hardware& hardware = timeline.hardware(place.node);
  Room room{.held = std::move(*held)};
  Usage used{room.held.cpus, room.held.memory, std::vector<int>(hardware.gpus.size())};
  room.slack = {timeline.weight(place.node), 0, !hardware.gpus.empty(), hardware.cpus - used.cpus};
  for (int gpu = 0; gpu < std::ssize(room.held.vram); ++gpu) {
    const size_t set = hardware.set_of(gpu);
    const Bytes taken = room.held.vram[static_cast<size_t>(gpu)];
    const auto& part = demand.request.gpu_share;
    if (taken == Bytes()) ++std::get<1>(room.slack);
    if (part ? taken + *part > shareable(*hardware.gpus[set].model) : taken > Bytes()) {
      ++used.gpus[set];
    } else if (place.set == Place::kAnySet || static_cast<size_t>(place.set) == set) {
      room.free_gpus.push_back(gpu);
    }
  }
  const bool any_set = place.set == Place::kAnySet;
  room.slot = {place,
               {&hardware, any_set ? nullptr : &hardware.gpus[static_cast<size_t>(place.set)]},
               capacity_of(demand.request, demand.shape, hardware, place.set, used, &partition)};
  if (room.slot.capacity.shortage != Shortage::kNone) return std::nullopt;
  share_pool(room.slot, timeline.cluster());
  return room;
}

/// Each node gets `least`, and then as much of the rest as it can hold, in order, as in Slurm.
std::vector<int64_t> deal(int64_t total, int64_t least, const std::vector<const Room*>& rooms,
                          int64_t Capacity::* most) {
  std::vector<int64_t> parts;
  int64_t rest = total - least * std::ssize(rooms);
  for (const Room* room : rooms) {
    const int64_t more = std::max<int64_t>(0, std::min(rest, room->slot.capacity.*most - least));
    parts.push_back(least + more);
    rest -= more;
  }
  return parts;
}

std::optional<std::vector<int>> choose_gpus(const Demand& demand, const Room& room,
                                            const NodeLayout& layout, int64_t count) {
  std::vector<int> free = room.free_gpus;
  if (demand.request.gpu_share) {
    return {{std::ranges::max(free, {},
                              [&](int gpu) { return room.held.vram[static_cast<size_t>(gpu)]; })}};
  }
  const Hardware& hardware = *room.slot.subject.hardware;
  const GresAsks& typed = demand.shape.typed_per_node;
  std::vector<int> chosen;
  std::vector<int> spare;
  for (const GresAsk& ask : typed) {
    int64_t wanted = typed.size() > 1 ? ask.count : 0;
    for (const int gpu : free) {
      if (hardware.gpus[hardware.set_of(gpu)].type == ask.type)
        (wanted-- > 0 ? chosen : spare).push_back(gpu);
    }
  }
  const auto rest = closest_gpus(
      layout, typed.empty() ? free : spare,
      static_cast<size_t>(std::max<int64_t>(0, count - std::ssize(chosen))), demand.must_link);
  if (!rest) return std::nullopt;
  chosen.insert(chosen.end(), rest->begin(), rest->end());
  std::ranges::sort(chosen);
  return chosen;
}

std::optional<std::vector<Share>> share_out(const Demand& demand, const Partition& partition,
                                            const std::vector<const Room*>& rooms,
                                            const Timeline& timeline) {
  const Request& request = demand.request;
  const Shape& shape = demand.shape;
  auto tasks = deal(shape.tasks, shape.tasks > 0 ? 1 : request.tasks_per_node.value_or(1), rooms,
                    &Capacity::tasks);
  auto gpus = deal(shape.gpus, shape.gpus_per_node, rooms, &Capacity::gpus);
  std::vector<Share> shares;
  for (size_t i = 0; i < rooms.size(); ++i) {
    const Room& room = *rooms[i];
    if (!request.gpus_per_task.empty()) gpus[i] = tasks[i] * total(request.gpus_per_task);
    if (request.tasks_per_gpu && gpus[i] > 0) tasks[i] = gpus[i] * *request.tasks_per_gpu;
    const Hardware& hardware = *room.slot.subject.hardware;
    const Usage usage = usage_on(request, hardware, partition, tasks[i], gpus[i]);
    const size_t node = room.slot.place.node;
    auto chosen = choose_gpus(demand, room, timeline.layout(node), gpus[i]);
    if (!chosen || usage.cpus > hardware.cpus - room.held.cpus ||
        usage.memory > hardware.memory - room.held.memory) {
      return std::nullopt;
    }
    shares.push_back({node, static_cast<int>(tasks[i]), usage.cpus, usage.memory,
                      std::move(*chosen), request.gpu_share.value_or(Bytes())});
  }
  return shares;
}

/// By ascending node. For a start now, only nodes with some room, and none unless that adds up.
std::vector<Place> hopeful_places(const Demand::Option& option, const Demand& demand,
                                  const Timeline& timeline, const Window& window) {
  constexpr size_t kEffortPerRoom = 40;
  const bool now = !window.idle && window.from <= timeline.now();
  std::vector<Place> places;
  int64_t cpus = 0;
  int64_t gpus = 0;
  for (const Berth& berth : option.berths) {
    const auto& mask = now ? timeline.open_nodes(berth.least.gpus) : timeline.nodes_in_service();
    berth.group->nodes.for_each(mask, [&](size_t node) {
      timeline.spend(1);
      if (now && !timeline.has_free(node, berth.least, Place::kAnySet)) return true;
      places.push_back({node, berth.set});
      cpus += timeline.free(node).cpus;
      gpus += timeline.free(node).gpus;
      return true;
    });
  }
  const Request& request = demand.request;
  const int64_t cpus_wanted =
      request.overcommit ? 0 : demand.shape.tasks * request.cpus_per_task.value_or(1);
  if (now && (cpus < cpus_wanted || (gpus < demand.shape.gpus && !request.gpu_share))) return {};
  std::ranges::stable_sort(places, {}, &Place::node);
  keep_first_of_each(places, &Place::node);
  timeline.spend(kEffortPerRoom * places.size());
  return places;
}

std::optional<std::vector<Share>> place_on(const Demand::Option& option, const Demand& demand,
                                           const Timeline& timeline, const Window& window) {
  std::vector<Room> rooms;
  for (const Place place : hopeful_places(option, demand, timeline, window)) {
    if (auto room = room_at(place, demand, *option.partition, timeline, window))
      rooms.push_back(std::move(*room));
  }
  if (rooms.empty()) return std::nullopt;
  std::vector<const Room*> order;
  for (const Room& room : rooms) order.push_back(&room);
  std::ranges::stable_sort(order, {}, &Room::slack);
  std::vector<Slot> slots;
  for (const Room* room : order) {
    slots.emplace_back(room->slot).required =
        contains(demand.request.nodelist, timeline.name(room->slot.place.node));
  }
  if (std::ranges::count_if(slots, &Slot::required) != std::ssize(demand.request.nodelist))
    return std::nullopt;
  Shape shape = demand.shape;
  shape.min_nodes = std::max(shape.min_nodes, option.partition->min_nodes);
  shape.max_nodes = option.most_nodes;
  const auto chosen = select_nodes(std::move(slots), shape, demand.constraint);
  if (!chosen) return std::nullopt;
  order.clear();
  for (const Room& room : rooms) {
    if (contains(*chosen, room.slot.place)) order.push_back(&room);
  }
  return share_out(demand, *option.partition, order, timeline);
}

}  // namespace

Duration Ask::limit_on(const Demand::Option& option, const Berth& berth) const {
  if (limit_pace == nullptr || !time_limit || *time_limit >= kForever)
    return limit_in(*option.partition, time_limit);
  return limit_in(*option.partition, scaled(*time_limit, limit_pace->on(berth.model).value_or(1)));
}

double slowdown_of(const Allocation& allocation, const Pace* pace, const Cluster& cluster) {
  double most = 0;
  for (size_t i = 0; pace != nullptr && i < allocation.shares.size(); ++i) {
    const Hardware& hardware = *cluster.nodes[allocation.shares[i].node].hardware;
    for (const int gpu : allocation.shares[i].gpus)
      most = std::max(most, pace->on(hardware.gpus[hardware.set_of(gpu)].model.get()).value_or(1));
  }
  return most > 0 ? most : 1;
}

int Allocation::cpus() const {
  return std::accumulate(shares.begin(), shares.end(), 0,
                         [](int sum, const Share& share) { return sum + share.cpus; });
}

int Allocation::gpus() const {
  return std::accumulate(shares.begin(), shares.end(), 0, [](int sum, const Share& share) {
    return sum + static_cast<int>(share.gpus.size());
  });
}

std::optional<Allocation> place(const Ask& ask, const Timeline& timeline, Time from, bool idle) {
  std::optional<Allocation> best;
  for (const Demand::Option& option : ask.demand.options) {
    if (!ask.offers(option)) continue;
    Duration limit{0};
    for (const Berth& berth : option.berths) limit = std::max(limit, ask.limit_on(option, berth));
    if (ask.booking != nullptr) limit = std::min(limit, ask.booking->until - from);
    if (limit <= Duration(0)) continue;
    auto shares = place_on(option, ask.demand, timeline, {from, from + limit, ask.booking, idle});
    if (!shares || (best && best->shares.size() <= shares->size())) continue;
    best = {option.partition, limit, std::move(*shares)};
    if (std::ssize(best->shares) <= ask.demand.shape.min_nodes) break;
  }
  return best;
}

// Room only grows with time, until the job's window reaches a plan or a reservation. So the times
// at which something ends are cut into runs at those points, and each run is searched by halves.
std::optional<std::pair<Time, Allocation>> earliest_place(const Ask& ask, const Timeline& timeline,
                                                          Time now) {
  std::set<Time> endings;
  std::set<Time> last_chances = {Time::max()};
  for (const Demand::Option& option : ask.demand.options) {
    for (const Berth& berth : option.berths) {
      berth.group->nodes.for_each(timeline.nodes_in_service(), [&](size_t node) {
        for (const Hold& hold : timeline.holds(node)) {
          endings.insert(timeline.end_of(hold));
          if (hold.from > now) last_chances.insert(hold.from - ask.limit_on(option, berth));
        }
        return true;
      });
    }
  }
  const std::vector<Time> times(endings.upper_bound(now), endings.end());
  const auto no_room = [&](Time time) { return !place(ask, timeline, time); };
  auto first = times.begin();
  for (const Time last_chance : last_chances) {
    const auto end = std::upper_bound(first, times.end(), last_chance);
    if (first != end && !no_room(*(end - 1))) {
      const Time start = *std::partition_point(first, end - 1, no_room);
      return std::pair(start, *place(ask, timeline, start));
    }
    first = end;
  }
  return std::nullopt;
}

}  // namespace hetq
