// Picks the fewest nodes that together hold a job.
#pragma once

#include <optional>
#include <vector>

#include "match/constraint.hpp"
#include "match/shape.hpp"

namespace hetq {

/// A node that could take part in a job.
struct Slot {
  Place place;
  Subject subject;
  Capacity capacity;
  bool required = false;       ///< Named in --nodelist.
  const Pool* pool = nullptr;  ///< If set, its slots share `pool_gpus`.
  int pool_gpus = 0;
};

/// Has the slot share its node's open pool, if it has one.
void share_pool(Slot& slot, const Cluster& cluster);

/// The chosen nodes, or nothing if no choice meets the shape and the constraint's counts.
/// The caller sees to it that every required node is among the slots.
std::optional<std::vector<Place>> select_nodes(std::vector<Slot> slots, const Shape& shape,
                                               const Constraint& constraint);

}  // namespace hetq
