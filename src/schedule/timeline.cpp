#include "schedule/timeline.hpp"

#include <utility>

namespace hetq {

void NodeSet::add(size_t node) {
  if (words_.empty() || words_.back().first != node / kBits) words_.emplace_back(node / kBits, 0);
  words_.back().second |= uint64_t{1} << node % kBits;
  ++size_;
}

bool NodeSet::has(size_t node) const {
  const auto word = std::ranges::lower_bound(words_, std::pair(node / kBits, uint64_t{0}));
  return word != words_.end() && word->first == node / kBits &&
         (word->second >> node % kBits & 1) != 0;
}

void NodeSet::remove_from(std::vector<uint64_t>& mask) const {
  for (const auto& [index, word] : words_) mask[index] &= ~word;
}

Timeline::Timeline(const Cluster& cluster, std::vector<NodeLayout> layouts)
    : cluster_(cluster),
      nodes_(cluster.nodes.size()),
      first_end_(nodes_.size()),
      in_service_(nodes_.size() / NodeSet::kBits + 1) {
  open_.fill(in_service_);
  for (size_t node = 0; node < nodes_.size(); ++node) {
    if (node < layouts.size()) nodes_[node].layout = std::move(layouts[node]);
    free_.push_back({hardware(node).cpus, hardware(node).gpu_count(), hardware(node).memory});
    nodes_[node].gpu_users.resize(static_cast<size_t>(free_.back().gpus));
    if (const auto& pooled = cluster.nodes[node].pooled) attach(node, pooled->attached);
    reindex(node);
  }
}

void Timeline::attach(size_t node, int gpus) {
  std::vector<int>& detached = nodes_[node].detached;
  count({.node = node, .gpus = std::exchange(detached, {})}, -1);
  for (int gpu = gpus; gpu < hardware(node).gpu_count(); ++gpu) detached.push_back(gpu);
  count({.node = node, .gpus = detached}, 1);
  reindex(node);
}

bool Timeline::keep_for_moves(size_t node, bool kept) {
  if (std::exchange(nodes_[node].kept_for_moves, kept) == kept) return false;
  reindex(node);
  return true;
}

void Timeline::count(const Share& share, int times) {
  Footprint& free = free_[share.node];
  free.cpus -= times * share.cpus;
  free.memory = free.memory - share.memory * times;
  for (const int gpu : share.gpus) {
    int& users = nodes_[share.node].gpu_users[static_cast<size_t>(gpu)];
    free.gpus -= static_cast<int>(users + times > 0) - static_cast<int>(users > 0);
    users += times;
  }
}

void Timeline::reindex(size_t node) {
  const auto mark = [&](std::vector<uint64_t>& mask, bool on) {
    const uint64_t bit = uint64_t{1} << node % NodeSet::kBits;
    uint64_t& word = mask[node / NodeSet::kBits];
    word = on ? word | bit : word & ~bit;
  };
  const NodeState& state = nodes_[node];
  mark(in_service_, !state.service.node_out);
  for (size_t level = 0; level < open_.size(); ++level) {
    mark(open_[level], !state.service.node_out && !state.kept_for_moves && free_[node].cpus > 0 &&
                           free_[node].gpus >= (1 << level) / 2);
  }
  const auto first = std::ranges::find(state.holds, Hold::Kind::kRunning, &Hold::kind);
  first_end_[node] = first != state.holds.end() ? first->until : Time();
}

void Timeline::add(Hold hold) {
  const size_t node = hold.share.node;
  if (hold.kind == Hold::Kind::kRunning) count(hold.share, 1);
  if (hold.kind == Hold::Kind::kBooking) close(node, {hold.from, hold.until});
  std::vector<Hold>& holds = nodes_[node].holds;
  const auto later = std::ranges::upper_bound(holds, hold.until, {}, &Hold::until);
  holds.insert(later, std::move(hold));
  reindex(node);
}

void Timeline::remove(size_t node, JobKey job) {
  std::erase_if(nodes_[node].holds, [&](const Hold& hold) {
    if (hold.job == job) count(hold.share, -1);
    return hold.job == job;
  });
  reindex(node);
}

void Timeline::remove_all(Hold::Kind kind) {
  spend(nodes_.size());
  for (NodeState& node : nodes_) {
    std::erase_if(node.holds, [&](const Hold& hold) { return hold.kind == kind; });
    if (kind == Hold::Kind::kBooking) node.closures.clear();
  }
}

void Timeline::close(size_t node, Closure closure) {
  std::vector<Closure>& closures = nodes_[node].closures;
  closures.insert(std::ranges::upper_bound(closures, closure.from, {}, &Closure::from), closure);
}

void Timeline::claim(size_t node, Time from, Time until) {
  close(node, {from, until, true});
  claimed_.push_back(node);
}

void Timeline::drop_claims() {
  for (const size_t node : claimed_)
    std::erase_if(nodes_[node].closures, [](const Closure& closure) { return closure.claimed; });
  claimed_.clear();
}

bool Timeline::set_service(size_t node, Service service) {
  const bool changed = nodes_[node].service != service;
  nodes_[node].service = std::move(service);
  reindex(node);
  return changed;
}

std::vector<int> Timeline::free_gpus(size_t node, int set, int most) const {
  std::vector<int> gpus;
  gpus.reserve(static_cast<size_t>(most));
  const std::vector<int>& users = nodes_[node].gpu_users;
  for (int gpu = 0; gpu < std::ssize(users) && std::ssize(gpus) < most; ++gpu) {
    if (users[static_cast<size_t>(gpu)] > 0) continue;
    if (set < 0 || hardware(node).set_of(gpu) == static_cast<size_t>(set)) gpus.push_back(gpu);
  }
  return gpus;
}

Time Timeline::free_from(size_t node, const Footprint& wanted) const {
  Footprint free = free_[node];
  Time from = now_;
  for (const Hold& hold : holds(node)) {
    if (wanted.gpus <= free.gpus && wanted.cpus <= free.cpus && wanted.memory <= free.memory) break;
    if (hold.kind != Hold::Kind::kRunning) continue;
    free = {free.cpus + hold.share.cpus, free.gpus + static_cast<int>(hold.share.gpus.size()),
            free.memory + hold.share.memory};
    from = end_of(hold);
  }
  return wanted.gpus > free.gpus && !nodes_[node].detached.empty() ? now_ + kForever : from;
}

Time Timeline::first_gap(size_t node, Time from, Duration length) const {
  for (const Closure& closure : nodes_[node].closures) {
    if (closure.from >= from + length) break;
    from = std::max(from, closure.until);
  }
  return from;
}

Time Timeline::end_of(const Hold& hold) const {
  return hold.kind == Hold::Kind::kRunning ? std::max(hold.until, now_ + Duration(1)) : hold.until;
}

bool Timeline::binds(const Hold& hold, const Window& window) const {
  const bool own = window.booking != nullptr && hold.kind == Hold::Kind::kBooking &&
                   hold.booking == window.booking->name;
  const bool begun = hold.kind == Hold::Kind::kRunning || hold.from < window.until;
  return !window.idle && !own && begun && end_of(hold) > window.from;
}

Usage Timeline::held_at(size_t node, Time moment, const Window& window) const {
  const auto active = [&](const Hold& hold) {
    return binds(hold, window) && (hold.kind == Hold::Kind::kRunning || hold.from <= moment) &&
           moment < end_of(hold);
  };
  Usage total;
  for (const Hold& hold : holds(node)) {
    if (!active(hold)) continue;
    Usage part{hold.share.cpus, hold.share.memory};
    // What a reservation's own jobs hold comes out of it.
    for (size_t i = 0; hold.kind == Hold::Kind::kBooking && i < holds(node).size(); ++i) {
      const Hold& inside = holds(node)[i];
      if (&inside == &hold || inside.booking != hold.booking || !active(inside)) continue;
      part = {std::max(0, part.cpus - inside.share.cpus),
              std::max(Bytes(), part.memory - inside.share.memory)};
    }
    total.cpus += part.cpus;
    total.memory += part.memory;
  }
  return total;
}

std::optional<Occupancy> Timeline::occupancy(size_t node, const Window& window) const {
  const Service& service = nodes_[node].service;
  const auto claims_it = [&](const Closure& closure) {
    return closure.claimed && closure.from < window.until && closure.until > window.from;
  };
  if (service.node_out || (nodes_[node].kept_for_moves && !window.idle) ||
      std::ranges::any_of(nodes_[node].closures, claims_it))
    return std::nullopt;
  const Usage at_first = held_at(node, window.from, window);
  Occupancy most{at_first.cpus, at_first.memory,
                 std::vector<Bytes>(static_cast<size_t>(hardware(node).gpu_count()))};
  if (window.booking != nullptr) {
    const auto booked = std::ranges::find(window.booking->shares, node, &Share::node);
    if (booked == window.booking->shares.end()) return std::nullopt;
    std::ranges::fill(most.vram, Occupancy::kWholeGpu);
    for (const int gpu : booked->gpus) most.vram[static_cast<size_t>(gpu)] = Bytes();
  }
  for (const int gpu : service.gpus_out) most.vram[static_cast<size_t>(gpu)] = Occupancy::kWholeGpu;
  for (size_t i = 0; !window.idle && i < nodes_[node].detached.size(); ++i)
    most.vram[static_cast<size_t>(nodes_[node].detached[i])] = Occupancy::kWholeGpu;
  for (const Hold& hold : holds(node)) {
    if (!binds(hold, window)) continue;
    for (const int gpu : hold.share.gpus) {
      Bytes& taken = most.vram[static_cast<size_t>(gpu)];
      taken = hold.share.vram == Bytes() ? Occupancy::kWholeGpu : taken + hold.share.vram;
    }
    if (hold.kind == Hold::Kind::kRunning || hold.from <= window.from) continue;
    const Usage then = held_at(node, hold.from, window);
    most.cpus = std::max(most.cpus, then.cpus);
    most.memory = std::max(most.memory, then.memory);
  }
  return most;
}

}  // namespace hetq
