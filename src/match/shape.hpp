// The arithmetic of a request: how much of it one node can hold.
#pragma once

#include <climits>

#include "model/cluster.hpp"
#include "model/request.hpp"

namespace hetq {

/// Refuses counts that contradict each other, where Slurm's commands do.
Status check_counts(const Request& request);

/// A request's counts, with those that follow from the others worked out as Slurm does.
struct Shape {
  int min_nodes = 1;
  int max_nodes = INT_MAX;
  int64_t tasks = 0;          ///< In the whole job; zero for one on each node.
  int64_t gpus = 0;           ///< In the whole job, where that is fixed.
  int64_t gpus_per_node = 0;  ///< The least on each node.
  GresAsks typed_per_node;    ///< The least of each named type on each node.

  /// Tolerates what check_counts() refuses, so that terms can be dropped one at a time.
  explicit Shape(const Request& request);
};

/// What stops a node from taking any part of a job.
enum class Shortage { kNone, kGpus, kCpus, kMemory, kGres };

struct Capacity {
  Shortage shortage = Shortage::kNone;
  int64_t gpus = 0;   ///< The most that the job can use there.
  int64_t tasks = 0;  ///< Likewise.
};

/// A node, and which of its GPU sets a job would use.
struct Place {
  static constexpr int kAnySet = -1;
  size_t node = 0;
  int set = kAnySet;

  bool operator==(const Place&) const = default;
};

/// How much of the request fits on `hardware` beside `used`. `partition` is null for SSH access.
Capacity capacity_of(const Request& request, const Shape& shape, const Hardware& hardware, int set,
                     const Usage& used, const Partition* partition);

/// The CPUs and memory that a job holds on a node where it has that many tasks and GPUs.
Usage usage_on(const Request& request, const Hardware& hardware, const Partition& partition,
               int64_t tasks, int64_t gpus);

/// The GPUs in --gres or, with none there, those in --gpus-per-node.
const GresAsks& per_node_asks(const Request& request);

/// How much of a GPU's memory the jobs that share it may declare together. The rest is room for one
/// that overruns, until it is caught.
Bytes shareable(const GpuModel& model);

}  // namespace hetq
