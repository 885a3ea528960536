#include "match/select.hpp"

#include <map>
#include <numeric>
#include <tuple>

namespace hetq {
namespace {

/// Gives each group of "[a*2&b*1]" its own nodes, by augmenting paths. Slots are offered best
/// first and one that has been seated stays seated, so the best workable set results.
class Seating {
 public:
  Seating(const Clause& clause, std::vector<int64_t> seats)
      : groups_(clause.groups),
        seats_(std::move(seats)),
        seated_(groups_.size()),
        open_seats_(std::reduce(seats_.begin(), seats_.end())) {}

  [[nodiscard]] bool full() const { return open_seats_ == 0; }

  bool seat(Subject subject) {
    const auto [entry, is_new] = masks_.try_emplace({subject.hardware, subject.gpus}, 0);
    for (size_t g = 0; is_new && g < groups_.size(); ++g) {
      if (groups_[g].judge(subject) == Truth::kTrue) entry->second |= uint64_t{1} << g;
    }
    uint64_t visited = 0;
    const bool found = !full() && place(entry->second, visited);
    if (found) --open_seats_;
    return found;
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): each level visits a new one of at most 64 groups.
  bool place(uint64_t mask, uint64_t& visited) {
    for (size_t g = 0; g < groups_.size(); ++g) {
      const uint64_t bit = uint64_t{1} << g;
      if ((mask & bit & ~visited) == 0) continue;
      visited |= bit;
      if (std::ssize(seated_[g]) < seats_[g]) {
        seated_[g].push_back(mask);
        return true;
      }
      for (uint64_t& other : seated_[g]) {
        if ((other & ~visited) == 0 || !place(other, visited)) continue;
        other = mask;
        return true;
      }
    }
    return false;
  }

  const std::vector<Group>& groups_;
  std::vector<int64_t> seats_;
  std::vector<std::vector<uint64_t>> seated_;
  std::map<std::pair<const Hardware*, const GpuSet*>, uint64_t> masks_;
  int64_t open_seats_;
};

/// The nodes that each group takes. Slurm picks a counted tag's nodes as if they had to supply all
/// of --gpus by themselves, which may take more than the count.
std::vector<int64_t> seats_for(const Clause& clause, const std::vector<Slot>& slots,
                               const Shape& shape) {
  std::vector<int64_t> seats;
  for (const Group& group : clause.groups) {
    int64_t missing = clause.has_needs() ? 0 : shape.gpus;
    int64_t nodes = 0;
    for (auto slot = slots.begin(); slot != slots.end() && missing > 0; ++slot) {
      if (group.judge(slot->subject) != Truth::kTrue) continue;
      missing -= slot->capacity.gpus;
      ++nodes;
    }
    seats.push_back(std::max<int64_t>(group.count, missing > 0 ? nodes + 1 : nodes));
  }
  return seats;
}

/// Takes nodes in the order of `slots`, which has the required ones first.
std::optional<std::vector<Place>> take_in_order(const std::vector<Slot>& slots, const Shape& shape,
                                                const Constraint& constraint) {
  std::vector<bool> taken(slots.size());
  std::vector<Place> places;
  int64_t gpus = 0;
  int64_t tasks = 0;
  std::map<const Pool*, std::pair<int64_t, int64_t>> drawn;  // The least, and the most.
  bool overdrawn = false;
  const auto is_spent = [&](const Slot& slot) {
    return slot.pool != nullptr && drawn[slot.pool].first + shape.gpus_per_node > slot.pool_gpus;
  };
  const auto take = [&](size_t i) {
    const Slot& slot = slots[i];
    taken[i] = true;
    places.push_back(slot.place);
    overdrawn |= is_spent(slot);
    int64_t given = slot.capacity.gpus;
    if (slot.pool != nullptr) {
      auto& [least, most] = drawn[slot.pool];
      least += shape.gpus_per_node;
      most += given = std::min(given, slot.pool_gpus - most);
    }
    gpus += given;
    tasks += slot.capacity.tasks;
  };
  for (size_t i = 0; i < slots.size() && slots[i].required; ++i) take(i);
  for (const Clause& clause : constraint.clauses) {
    if (!clause.counts()) continue;
    Seating seating(clause, seats_for(clause, slots, shape));
    for (size_t i = 0; i < slots.size(); ++i) {
      if (taken[i]) seating.seat(slots[i].subject);
    }
    for (size_t i = 0; i < slots.size(); ++i) {
      if (!taken[i] && seating.seat(slots[i].subject)) take(i);
    }
    if (!seating.full()) return std::nullopt;
  }
  const auto enough = [&] {
    return std::ssize(places) >= shape.min_nodes && gpus >= shape.gpus && tasks >= shape.tasks;
  };
  for (size_t i = 0; i < slots.size() && !enough(); ++i) {
    const bool adds_nothing = slots[i].pool != nullptr &&
                              drawn[slots[i].pool].second == slots[i].pool_gpus &&
                              std::ssize(places) >= shape.min_nodes && tasks >= shape.tasks;
    if (!taken[i] && !is_spent(slots[i]) && !adds_nothing) take(i);
  }
  if (overdrawn || !enough() || std::ssize(places) > shape.max_nodes) return std::nullopt;
  return places;
}

}  // namespace

void share_pool(Slot& slot, const Cluster& cluster) {
  if (const auto& pooled = cluster.nodes[slot.place.node].pooled) {
    slot.pool = &cluster.pools[pooled->pool];
    slot.pool_gpus = *slot.pool->movable;
  }
}

std::optional<std::vector<Place>> select_nodes(std::vector<Slot> slots, const Shape& shape,
                                               const Constraint& constraint) {
  // Capacity beyond what the whole job wants is worth nothing.
  for (Slot& slot : slots) {
    slot.capacity.gpus = std::min(slot.capacity.gpus, shape.gpus);
    slot.capacity.tasks = std::min(slot.capacity.tasks, shape.tasks);
  }
  const auto attempt = [&](int64_t Capacity::* first, int64_t Capacity::* second) {
    std::ranges::stable_sort(slots, std::greater<>(), [&](const Slot& slot) {
      return std::tuple(slot.required, slot.capacity.*first, slot.capacity.*second);
    });
    return take_in_order(slots, shape, constraint);
  };
  auto best = attempt(&Capacity::gpus, &Capacity::tasks);
  if (shape.gpus == 0 || shape.tasks == 0) return best;
  auto by_tasks = attempt(&Capacity::tasks, &Capacity::gpus);
  return by_tasks && (!best || by_tasks->size() < best->size()) ? by_tasks : best;
}

}  // namespace hetq
