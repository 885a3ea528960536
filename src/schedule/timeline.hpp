// Who holds what on each node, and when: running jobs, plans for waiting ones, and reservations.
#pragma once

#include <bitset>
#include <vector>

#include "model/cluster.hpp"
#include "model/job.hpp"

namespace hetq {

/// Links are known only among a node's first so many GPUs.
inline constexpr size_t kMaxLinkedGpus = 128;
using GpuMask = std::bitset<kMaxLinkedGpus>;

/// How a node's parts lie. Everything is empty where that is unknown.
struct NodeLayout {
  std::vector<int> cpu_ids;                 ///< The threads of a core stand together.
  std::vector<GpuMask> links;               ///< For each GPU, its NVLink or XGMI peers.
  std::vector<std::vector<int>> near_cpus;  ///< For each GPU.
};

/// A job's or a reservation's part of one node.
struct Share {
  size_t node = 0;
  int tasks = 0;
  int cpus = 0;
  Bytes memory;
  std::vector<int> gpus;  ///< Indices on the node.
  Bytes vram;             ///< Zero where the GPUs are held whole.
  std::vector<int> cpu_ids;
};

/// A reservation, in the scheduler's terms.
struct Booking {
  std::string name;
  Time from;
  Time until;
  std::vector<Share> shares;
};

struct Hold {
  enum class Kind { kRunning, kPlan, kBooking };
  Kind kind = Kind::kRunning;
  JobKey job{};
  std::string booking;  ///< The reservation that it is, or that its job is in.
  Time from;
  Time until;
  Share share;
};

/// The stretch of time for which a job asks.
struct Window {
  Time from;
  Time until;
  const Booking* booking = nullptr;  ///< The job may use this reservation, and nothing else.
  bool idle = false;                 ///< As if nothing were held.
};

/// The most that is held on a node at any moment of a window.
struct Occupancy {
  static constexpr Bytes kWholeGpu{INT64_MAX / 2};
  int cpus = 0;
  Bytes memory;
  std::vector<Bytes> vram;  ///< For each GPU; at least kWholeGpu if it cannot be shared.
};

/// Whether a node, and each of its GPUs, may be given to new jobs.
struct Service {
  bool node_out = false;
  std::vector<int> gpus_out;

  bool operator==(const Service&) const = default;
};

class Timeline {
 public:
  /// `cluster` must outlive it. Nodes beyond the end of `layouts` have none.
  Timeline(const Cluster& cluster, std::vector<NodeLayout> layouts);

  /// From now on, a running job that is past its limit counts as about to end.
  void advance_to(Time now) { now_ = now; }
  void add(Hold hold);
  void remove(size_t node, JobKey job);
  void remove_all(Hold::Kind kind);
  /// Returns whether that is a change.
  bool set_service(size_t node, Service service);

  /// Nothing where the node cannot be used at all.
  [[nodiscard]] std::optional<Occupancy> occupancy(size_t node, const Window& window) const;
  [[nodiscard]] Time end_of(const Hold& hold) const;
  [[nodiscard]] const std::vector<Hold>& holds(size_t node) const { return nodes_[node].holds; }
  [[nodiscard]] const NodeLayout& layout(size_t node) const { return nodes_[node].layout; }
  [[nodiscard]] const std::string& name(size_t node) const { return cluster_.nodes[node].name; }
  [[nodiscard]] const Hardware& hardware(size_t node) const {
    return *cluster_.nodes[node].hardware;
  }

 private:
  struct NodeState {
    NodeLayout layout;
    Service service;
    std::vector<Hold> holds;
  };

  [[nodiscard]] bool binds(const Hold& hold, const Window& window) const;
  [[nodiscard]] Usage held_at(size_t node, Time moment, const Window& window) const;

  const Cluster& cluster_;
  std::vector<NodeState> nodes_;
  Time now_;
};

}  // namespace hetq
