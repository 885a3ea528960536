#include "schedule/pool_plan.hpp"

#include <fmt/format.h>

#include <numeric>
#include <set>
#include <span>

#include "model/pools.hpp"

namespace hetq {
namespace {

/// GPUs on each host.
using Seats = std::vector<int>;

Seats layout_of(const PoolState& state) {
  Seats layout;
  for (const PoolHost& host : state.hosts) layout.push_back(host.attached);
  return layout;
}

PoolPlan plan_of(const PoolState& state, Seats layout) {
  PoolPlan plan{std::move(layout)};
  for (size_t host = 0; host < state.hosts.size(); ++host)
    plan.moves += std::max(0, plan.layout[host] - state.hosts[host].attached);
  return plan;
}

/// Takes `wanted` GPUs: loose ones, then from as few hosts as can be, and last from those that the
/// queue does not see. `spare` is what each may give. Returns false if that is not enough.
bool collect(int wanted, const Seats& spare, const PoolState& state, Seats& layout, int& loose) {
  const int taken = std::min(wanted, loose);
  loose -= taken;
  wanted -= taken;
  std::vector<size_t> donors(spare.size());
  std::iota(donors.begin(), donors.end(), 0);
  std::ranges::stable_sort(donors, {}, [&](size_t host) {
    return std::tuple(!state.hosts[host].queued, -std::min(spare[host], wanted),
                      state.hosts[host].home - layout[host]);
  });
  for (const size_t host : donors) {
    const int given = std::clamp(spare[host], 0, wanted);
    layout[host] -= given;
    wanted -= given;
  }
  return wanted == 0;
}

class PoolPlanner {
 public:
  explicit PoolPlanner(const PoolState& state)
      : state_(state), layout_(layout_of(state)), loose_(state.loose) {
    for (const PoolHost& host : state.hosts) {
      Time idle = state.now;
      for (const PoolHost::Run& run : host.runs)
        idle = std::max({idle, run.until, state.now + Duration(1)});
      hosts_.push_back({idle, host.runs});
    }
  }

  PoolPlan plan(const std::vector<PoolWant>& wants) {
    std::vector<size_t> served;
    for (size_t i = 0; i < wants.size(); ++i) {
      const PoolWant& want = wants[i];
      const std::optional<Way> staying = without_moves(want);
      const std::optional<Way> moving =
          staying && staying->start == state_.now ? std::nullopt : with_moves(want);
      if (!moving || (staying && !is_worth_it(*moving, staying->start))) {
        if (staying) seat(want, *staying);
        continue;
      }
      // One change is made at a time, and moves that can be made now do not wait for a drain.
      const bool drains = moving->ready > state_.now;
      if (drains && !served.empty()) break;
      layout_ = moving->layout;
      loose_ = moving->loose;
      served.push_back(i);
      if (drains) break;
      seat(want, *moving);
    }
    PoolPlan made = plan_of(state_, layout_);
    made.served = std::move(served);
    return made;
  }

  [[nodiscard]] bool fits_as_it_is(const PoolWant& want) const {
    return without_moves(want).has_value();
  }

 private:
  struct HostPlan {
    Time idle_from;
    std::vector<PoolHost::Run> runs;  ///< With those of the wants that have a seat.
    int promised_gpus = 0;            ///< What those wants take of it at once.
    int promised_cpus = 0;
  };
  struct Way {
    Seats seats;
    Time start;
    Time ready{};  ///< When the hosts that change are idle.
    Seats layout{};
    int loose = 0;
    int moves = 0;
  };

  [[nodiscard]] bool may_use(const PoolWant& want, size_t host) const {
    return want.hosts[host] && state_.hosts[host].usable;
  }

  [[nodiscard]] std::optional<Seats> seats_at(const PoolWant& want, Time time) const {
    std::vector<std::pair<size_t, int>> rooms;
    for (size_t host = 0; host < hosts_.size(); ++host) {
      int gpus = layout_[host];
      int cpus = state_.hosts[host].cpus;
      for (const PoolHost::Run& run : hosts_[host].runs) {
        if (std::max(run.until, state_.now + Duration(1)) <= time) continue;
        gpus -= run.gpus;
        cpus -= run.cpus;
      }
      if (may_use(want, host) && gpus >= want.least_gpus && cpus >= want.cpus)
        rooms.emplace_back(host, gpus);
    }
    std::ranges::stable_sort(rooms, {}, [&](auto room) {
      return std::pair(-std::min(room.second, want.gpus), room.second);
    });
    Seats seats(hosts_.size());
    int left = want.gpus;
    int taken = 0;
    for (auto room = rooms.begin();
         room != rooms.end() && taken < want.most_hosts && (left > 0 || taken < want.least_hosts);
         ++room) {
      const int for_others = std::max(0, want.least_hosts - ++taken) * want.least_gpus;
      left -= seats[room->first] = std::clamp(left - for_others, want.least_gpus, room->second);
    }
    return left <= 0 && taken >= want.least_hosts ? std::optional(seats) : std::nullopt;
  }

  [[nodiscard]] std::optional<Way> without_moves(const PoolWant& want) const {
    std::set<Time> times = {state_.now};
    for (const HostPlan& host : hosts_) {
      for (const PoolHost::Run& run : host.runs)
        times.insert(std::max(run.until, state_.now + Duration(1)));
    }
    if (!seats_at(want, *times.rbegin())) return std::nullopt;
    const Time start =
        *std::ranges::partition_point(times, [&](Time time) { return !seats_at(want, time); });
    return Way{*seats_at(want, start), start};
  }

  /// Evenly on `count` hosts, with only those that are idle by `ready`.
  [[nodiscard]] std::optional<Way> compose(const PoolWant& want, int count, Time ready) const {
    Seats spare(hosts_.size());
    std::vector<size_t> receivers;
    for (size_t host = 0; host < hosts_.size(); ++host) {
      if (hosts_[host].idle_from > ready) continue;
      if (!state_.hosts[host].frozen) spare[host] = layout_[host] - hosts_[host].promised_gpus;
      if (may_use(want, host) && hosts_[host].promised_cpus + want.cpus <= state_.hosts[host].cpus)
        receivers.push_back(host);
    }
    const auto unpromised = [&](size_t host) { return layout_[host] - hosts_[host].promised_gpus; };
    std::ranges::stable_sort(receivers, std::greater<>(), unpromised);
    Way way{.seats = Seats(hosts_.size()), .ready = ready, .layout = layout_, .loose = loose_};
    int seated = 0;
    for (const size_t host : receivers) {
      const int share = want.gpus / count + (seated < want.gpus % count ? 1 : 0);
      const int missing = std::max(0, share - unpromised(host));
      if (seated == count || (missing > 0 && (state_.hosts[host].frozen ||
                                              layout_[host] + missing > state_.hosts[host].most)))
        continue;
      ++seated;
      way.seats[host] = share;
      way.layout[host] += missing;
      way.moves += missing;
      spare[host] -= share;
    }
    way.start = ready + state_.move_time * way.moves;
    if (seated < count || way.moves == 0 ||
        !collect(way.moves, spare, state_, way.layout, way.loose))
      return std::nullopt;
    return way;
  }

  [[nodiscard]] std::optional<Way> with_moves(const PoolWant& want) const {
    std::set<Time> times;
    for (const HostPlan& host : hosts_) times.insert(host.idle_from);
    std::optional<Way> best;
    for (auto ready = times.begin(); ready != times.end() && (!best || *ready < best->start);
         ++ready) {
      for (int count = want.least_hosts;
           count <= want.most_hosts && count * want.least_gpus <= want.gpus; ++count) {
        std::optional<Way> way = compose(want, count, *ready);
        if (way &&
            (!best || std::pair(way->start, way->moves) < std::pair(best->start, best->moves)))
          best = std::move(way);
      }
    }
    return best;
  }

  /// Where it holds up a job that is ahead, it must save more than it costs that one.
  [[nodiscard]] bool is_worth_it(const Way& way, Time otherwise) const {
    bool holds_up = false;
    for (size_t host = 0; host < hosts_.size(); ++host)
      holds_up |= way.layout[host] != layout_[host] && hosts_[host].promised_gpus > 0;
    return way.start + (holds_up ? way.start - state_.now : Duration(0)) < otherwise;
  }

  void seat(const PoolWant& want, const Way& way) {
    for (size_t index = 0; index < hosts_.size(); ++index) {
      const int gpus = way.seats[index];
      if (gpus == 0) continue;
      HostPlan& host = hosts_[index];
      host.runs.push_back(
          {std::min(way.start + want.length, state_.now + kForever), gpus, want.cpus});
      const bool beside = host.promised_gpus + gpus <= layout_[index] &&
                          host.promised_cpus + want.cpus <= state_.hosts[index].cpus;
      host.promised_gpus = beside ? host.promised_gpus + gpus : std::max(host.promised_gpus, gpus);
      if (beside) host.promised_cpus += want.cpus;
    }
  }

  const PoolState& state_;
  std::vector<HostPlan> hosts_;
  Seats layout_;
  int loose_;
};

}  // namespace

PoolState pool_state(const Cluster& cluster, size_t pool, Time now) {
  PoolState state{now, cluster.pools[pool].move_time, cluster.pools[pool].movable.value_or(0)};
  for (const size_t index : hosts_of(cluster, pool)) {
    const Node& node = cluster.nodes[index];
    const bool up = node.state == NodeState::kUp;
    state.hosts.push_back({node.pooled->attached, node.pooled->home, node.hardware->gpu_count(),
                           node.hardware->cpus, node.queued, up && node.queued, !up});
    state.loose = std::max(0, state.loose - node.pooled->attached);
  }
  return state;
}

std::optional<PoolWant> want_of(const Demand& demand, std::optional<Duration> time_limit,
                                const std::vector<size_t>& hosts) {
  const Shape& shape = demand.shape;
  if (shape.gpus_per_node == 0) return std::nullopt;
  std::optional<PoolWant> want;
  for (const Demand::Option& option : demand.options) {
    for (const Berth& berth :
         option.partition->up ? std::span<const Berth>(option.berths) : std::span<const Berth>()) {
      for (size_t i = 0; i < hosts.size(); ++i) {
        if (!berth.even || !berth.group->nodes.has(hosts[i])) continue;
        const bool fixed =
            shape.gpus == 0 || !per_node_asks(demand.request).empty() || shape.tasks > 0;
        if (!want) {
          want = {std::vector<bool>(hosts.size()),
                  static_cast<int>(std::max(shape.gpus, shape.gpus_per_node * option.fewest_nodes)),
                  static_cast<int>(shape.gpus_per_node),
                  option.fewest_nodes,
                  fixed ? option.fewest_nodes
                        : std::min(option.most_nodes, static_cast<int>(hosts.size())),
                  berth.even->cpus,
                  limit_in(*option.partition, time_limit)};
        }
        want->hosts[i] = true;
      }
    }
  }
  return want;
}

const Pool* pool_to_recompose(const Demand& demand, const Cluster& cluster) {
  const auto is_pooled = [&](const Berth& berth) {
    return berth.group->hardware->gpus.size() == 1 && !berth.group->hardware->gpus[0].pool.empty();
  };
  const auto is_on_pools = [&](const Demand::Option& option) {
    return std::ranges::all_of(option.berths, is_pooled);
  };
  if (cluster.pools.empty() || !std::ranges::all_of(demand.options, is_on_pools)) return nullptr;
  const Pool* found = nullptr;
  for (size_t pool = 0; pool < cluster.pools.size(); ++pool) {
    const auto want = want_of(demand, {}, hosts_of(cluster, pool));
    const PoolState state = pool_state(cluster, pool, {});
    if (want && PoolPlanner(state).fits_as_it_is(*want)) return nullptr;
    if (want) found = &cluster.pools[pool];
  }
  return found;
}

PoolPlan plan_for_jobs(const PoolState& state, const std::vector<PoolWant>& wants) {
  return PoolPlanner(state).plan(wants);
}

PoolPlan plan_return(const PoolState& state) {
  Seats layout = layout_of(state);
  Seats spare(layout.size());
  int available = state.loose;
  const auto is_free = [](const PoolHost& host) { return !host.frozen && host.runs.empty(); };
  for (size_t host = 0; host < layout.size(); ++host) {
    if (is_free(state.hosts[host]))
      available += spare[host] = std::max(0, layout[host] - state.hosts[host].home);
  }
  int wanted = 0;
  for (size_t host = 0; host < layout.size(); ++host) {
    const int given = is_free(state.hosts[host])
                          ? std::clamp(state.hosts[host].home - layout[host], 0, available - wanted)
                          : 0;
    layout[host] += given;
    wanted += given;
  }
  int loose = state.loose;
  collect(wanted, spare, state, layout, loose);
  return plan_of(state, std::move(layout));
}

Result<PoolPlan> plan_layout(const PoolState& state,
                             const std::vector<std::optional<int>>& counts) {
  Seats layout = layout_of(state);
  Seats spare(layout.size());
  Seats idle_spare(layout.size());
  int wanted = 0;
  for (size_t index = 0; index < layout.size(); ++index) {
    const PoolHost& host = state.hosts[index];
    if (!counts[index] && !host.frozen) spare[index] = host.attached;
    if (host.runs.empty()) idle_spare[index] = spare[index];
    wanted += counts[index].value_or(host.attached) - host.attached;
    layout[index] = counts[index].value_or(host.attached);
  }
  // What is given up and not wanted stays loose.
  for (const Seats& donors : {idle_spare, spare}) {
    Seats trial = layout;
    int loose = state.loose;
    if (collect(std::max(0, wanted), donors, state, trial, loose))
      return plan_of(state, std::move(trial));
  }
  return answer_no(
      fmt::format("that takes {} more, and the other hosts can give {}", counted(wanted, "GPU"),
                  std::reduce(spare.begin(), spare.end(), state.loose)),
      "Ask for fewer. A host that is out of service, reserved or in use by SSH keeps its GPUs.");
}

}  // namespace hetq
