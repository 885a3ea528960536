#include "schedule/timeline.hpp"

namespace hetq {

Timeline::Timeline(const Cluster& cluster, std::vector<NodeLayout> layouts)
    : cluster_(cluster), nodes_(cluster.nodes.size()) {
  for (size_t node = 0; node < layouts.size(); ++node)
    nodes_[node].layout = std::move(layouts[node]);
}

void Timeline::add(Hold hold) { nodes_[hold.share.node].holds.push_back(std::move(hold)); }

void Timeline::remove(size_t node, JobKey job) {
  std::erase_if(nodes_[node].holds, [&](const Hold& hold) { return hold.job == job; });
}

void Timeline::remove_all(Hold::Kind kind) {
  for (NodeState& node : nodes_)
    std::erase_if(node.holds, [&](const Hold& hold) { return hold.kind == kind; });
}

bool Timeline::set_service(size_t node, Service service) {
  const bool changed = nodes_[node].service != service;
  nodes_[node].service = std::move(service);
  return changed;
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
  if (service.node_out) return std::nullopt;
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
