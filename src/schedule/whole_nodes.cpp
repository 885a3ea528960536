#include "schedule/whole_nodes.hpp"

#include <span>

namespace hetq {
namespace {

/// On more nodes than this, a plan is simply the earliest, which is much cheaper to find.
constexpr size_t kMostNodesInDetail = 80;
/// Of a group's nodes with room, a search looks at so many more than the job needs.
constexpr size_t kSpareCandidates = 32;

bool in_mask(const std::vector<uint64_t>& mask, size_t node) {
  return (mask[node / NodeSet::kBits] >> node % NodeSet::kBits & 1) != 0;
}

Time round_down(Time time, Duration step) { return time - time.time_since_epoch() % step; }

}  // namespace

std::optional<Allocation> NodePicker::room_now(const Ask& ask,
                                               const std::vector<uint64_t>& usable) {
  bool otherwise = ask.booking != nullptr;
  for (const Demand::Option& option : ask.demand.options) {
    if (!ask.offers(option) || ask.booking != nullptr) continue;
    otherwise |= option.otherwise;
    if (!option.evenly) continue;
    if (auto room = even_room(ask, option, usable)) return room;
  }
  if (!otherwise) return std::nullopt;
  auto room = place(ask, timeline_, timeline_.now());
  const auto is_usable = [&](const Share& share) { return in_mask(usable, share.node); };
  if (room && !std::ranges::all_of(room->shares, is_usable)) return std::nullopt;
  return room;
}

std::optional<Allocation> NodePicker::even_room(const Ask& ask, const Demand::Option& option,
                                                const std::vector<uint64_t>& usable) {
  const auto count = static_cast<size_t>(option.fewest_nodes);
  const Time now = timeline_.now();
  candidates_.clear();
  for (const Berth& berth : option.berths) {
    if (candidates_.size() >= count &&
        berth.group->weight > candidates_.back().berth->group->weight)
      break;
    if (!berth.even) continue;
    const size_t most = candidates_.size() + count + kSpareCandidates;
    std::optional<Duration> limit;
    timeline_.spend(1 + berth.group->nodes.size() / NodeSet::kBits / 2);
    berth.group->nodes.for_each(timeline_.open_nodes(berth.even->gpus), [&](size_t node) {
      timeline_.spend(1);
      if (!in_mask(usable, node) || !timeline_.has_free(node, *berth.even, berth.set)) return true;
      if (!limit) limit = ask.limit_on(option, berth);
      if (timeline_.first_gap(node, now, *limit) == now)
        candidates_.push_back({node, &berth, *limit, now, timeline_.free(node).cpus});
      return candidates_.size() < most;
    });
  }
  if (!keep_best_run(count)) return std::nullopt;
  std::ranges::sort(candidates_, {}, &Candidate::node);
  Allocation room{option.partition, Duration(0)};
  for (const Candidate& each : candidates_) {
    const Footprint& even = *each.berth->even;
    room.limit = std::max(room.limit, each.limit);
    room.shares.push_back({each.node, option.tasks_each, even.cpus, even.memory,
                           timeline_.free_gpus(each.node, each.berth->set, even.gpus)});
  }
  return room;
}

bool NodePicker::keep_best_run(size_t count) {
  if (candidates_.size() < count) return false;
  // A node with two GPU models may have come up twice.
  std::ranges::sort(candidates_, {}, [](const Candidate& each) {
    return std::tuple(each.berth->group->weight, each.node, each.berth->set);
  });
  keep_first_of_each(candidates_, &Candidate::node);
  if (candidates_.size() < count) return false;
  const int lightest = candidates_.front().berth->group->weight;
  std::span<Candidate> best(candidates_.data(), count);
  int64_t least_cpus = INT64_MAX;
  for (size_t first = 0, end = 0;
       first < candidates_.size() && candidates_[first].berth->group->weight == lightest;
       first = end) {
    int64_t cpus = 0;
    for (; end < candidates_.size() && candidates_[end].berth->group->weight == lightest &&
           candidates_[end].node - candidates_[first].node == end - first;
         ++end) {
      cpus += candidates_[end].free_cpus;
    }
    if (end - first < count || cpus >= least_cpus) continue;
    least_cpus = cpus;
    best = {&candidates_[first], end - first};
  }
  if (count == 1) best = {std::ranges::min_element(best, {}, &Candidate::free_cpus), 1};
  candidates_.erase(candidates_.begin(), candidates_.begin() + (best.data() - candidates_.data()));
  candidates_.resize(count);
  return true;
}

Time NodePicker::earliest(const Ask& ask, const Demand::Option& option, Time before) {
  const auto count = static_cast<size_t>(option.fewest_nodes);
  candidates_.clear();
  for (const Berth& berth : option.berths) {
    if (!berth.even) continue;
    const Duration limit = ask.limit_on(option, berth);
    timeline_.spend(berth.group->nodes.size());
    berth.group->nodes.for_each(timeline_.nodes_in_service(), [&](size_t node) {
      if (timeline_.first_end(node) >= before && !timeline_.has_free(node, *berth.even, -1))
        return true;
      timeline_.spend(4);
      const Time from = timeline_.first_gap(node, timeline_.free_from(node, *berth.even), limit);
      if (from >= before) return true;
      candidates_.push_back({node, &berth, limit, from});
      if (count == 1) before = from;
      return true;
    });
  }
  if (count == 0 || candidates_.size() < count) return before;
  const auto last = candidates_.begin() + static_cast<ptrdiff_t>(count) - 1;
  std::ranges::nth_element(candidates_, last, {}, &Candidate::from);
  candidates_.resize(count);
  return candidates_.back().from;
}

// Slurm takes the running jobs off in batches: those that end within 30 seconds of the first, then
// within 60, 120 and so on. It tries the job after each, so a plan starts with a batch's last end.
// Where the last to end in time is on some other node, the batch takes one more.
Time NodePicker::end_of_batch(Time first_end, Time needed) const {
  constexpr Duration kFirstBatch{30};
  const Time origin = round_down(first_end, kFirstBatch) + kFirstBatch;
  const auto last_of_batch = [&](Time bound) {
    Time last;
    Time next = Time::max();
    for (const Candidate& each : candidates_) {
      for (const Hold& hold : timeline_.holds(each.node)) {
        if (hold.kind != Hold::Kind::kRunning) continue;
        if (hold.until <= bound) {
          last = std::max(last, hold.until);
          continue;
        }
        next = std::min(next, hold.until);
        break;
      }
    }
    const auto other = run_ends_.upper_bound(last);
    return next != Time::max() && other != run_ends_.end() && *other <= bound ? next : last;
  };
  Duration width = kFirstBatch;
  while (origin + width < needed) width *= 2;
  if (width > kFirstBatch && last_of_batch(origin + width / 2) >= needed) return needed;
  return std::max(needed, last_of_batch(origin + width));
}

std::optional<Time> NodePicker::will_run(const Ask& ask, const Demand::Option& option, Time from) {
  const auto count = static_cast<size_t>(option.fewest_nodes);
  Time first_end = Time::max();
  candidates_.clear();
  for (const Berth& berth : option.berths) {
    if (!berth.even) continue;
    const Duration limit = ask.limit_on(option, berth);
    timeline_.spend(3 * berth.group->nodes.size());
    berth.group->nodes.for_each(timeline_.nodes_in_service(), [&](size_t node) {
      if (timeline_.first_gap(node, from, limit) > from) return true;
      timeline_.spend(10);
      if (timeline_.first_end(node) != Time())
        first_end = std::min(first_end, timeline_.first_end(node));
      candidates_.push_back(
          {node, &berth, limit, timeline_.free_from(node, *berth.even), timeline_.free(node).cpus});
      return true;
    });
  }
  if (count == 0 || candidates_.size() < count) return std::nullopt;
  const auto last = candidates_.begin() + static_cast<ptrdiff_t>(count) - 1;
  std::ranges::nth_element(candidates_, last, {}, &Candidate::from);
  const Time start =
      last->from > timeline_.now() ? end_of_batch(first_end, last->from) : last->from;
  std::erase_if(candidates_, [&](const Candidate& each) { return each.from > start; });
  for (Candidate& each : candidates_) {
    for (const Hold& hold : timeline_.holds(each.node))
      each.free_cpus +=
          hold.until <= start && hold.kind == Hold::Kind::kRunning ? hold.share.cpus : 0;
  }
  return keep_best_run(count) ? std::optional(std::max(start, from)) : std::nullopt;
}

// Like Slurm, it looks again from each plan's end for as long as the start that it finds is later.
void NodePicker::plan(const Ask& ask, const Policy& policy) {
  constexpr int kMostLooks = 12;
  const Time horizon = timeline_.now() + policy.window;
  Time bound = horizon;
  const Demand::Option* best = nullptr;
  for (const Demand::Option& option : ask.demand.options) {
    const Time from = ask.offers(option) ? earliest(ask, option, bound) : bound;
    if (from < bound) std::tie(bound, best) = std::pair(from, &option);
  }
  if (best == nullptr) return;
  size_t nodes = 0;
  for (const Berth& berth : best->berths) nodes += berth.group->nodes.size();
  if (nodes > kMostNodesInDetail) {
    if (best != &ask.demand.options.back()) earliest(ask, *best, bound + Duration(1));
    return claim(bound, policy);
  }
  auto later = std::ranges::upper_bound(plan_ends_, bound);
  Time from = later == plan_ends_.begin() ? timeline_.now() : *(later - 1);
  for (int look = 1; look <= kMostLooks && from < horizon; ++look) {
    const std::optional<Time> start = will_run(ask, *best, from);
    later = std::ranges::upper_bound(plan_ends_, from);
    const Time next = later != plan_ends_.end() ? *later : Time::max();
    const auto is_clear = [&](const Candidate& each) {
      return timeline_.first_gap(each.node, *start, each.limit) == *start;
    };
    if (!start || (*start > next && look < kMostLooks) ||
        !std::ranges::all_of(candidates_, is_clear)) {
      from = std::max(bound, std::min(start.value_or(next), next));
      continue;
    }
    if (*start < horizon) claim(*start, policy);
    return;
  }
}

void NodePicker::claim(Time start, const Policy& policy) {
  const Time begins = round_down(start, policy.resolution);
  for (const Candidate& each : candidates_) {
    const Time ends =
        std::max(round_down(start + each.limit, policy.resolution), begins + policy.resolution);
    timeline_.claim(each.node, begins, ends);
    if (&each == candidates_.data())
      plan_ends_.insert(std::ranges::upper_bound(plan_ends_, ends), ends);
  }
}

void NodePicker::count_end(Time end, int times) {
  times > 0 ? run_ends_.insert(end) : run_ends_.erase(run_ends_.find(end));
}

void NodePicker::drop_plans() {
  timeline_.drop_claims();
  plan_ends_.clear();
}

bool NodePicker::could_claim(const Ask& ask, const Allocation& room, const Policy& policy) const {
  const Time now = timeline_.now();
  for (const Demand::Option& option : ask.demand.options) {
    for (const Berth& berth : option.berths) {
      for (const Share& share : room.shares) {
        timeline_.spend(1);
        if (!berth.even || !berth.group->nodes.has(share.node) || !ask.offers(option)) continue;
        const Time from = timeline_.first_gap(
            share.node, timeline_.free_from(share.node, *berth.even), ask.limit_on(option, berth));
        if (from < now + policy.window && round_down(from, policy.resolution) < now + room.limit)
          return true;
      }
    }
  }
  return false;
}

}  // namespace hetq
