// Who holds what on each node, and when: running jobs, plans for waiting ones, and reservations.
#pragma once

#include <array>
#include <bit>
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

/// An amount of one node.
struct Footprint {
  int cpus = 0;
  int gpus = 0;
  Bytes memory;
};

/// Some of a cluster's nodes, as the words of a bit set that are not zero.
class NodeSet {
 public:
  /// In ascending order.
  void add(size_t node);
  [[nodiscard]] bool has(size_t node) const;
  [[nodiscard]] size_t size() const { return size_; }

  /// Visits, in order, those that are also in the whole bit set `mask`, until `visit` says false.
  template <typename Visit>
  void for_each(const std::vector<uint64_t>& mask, Visit visit) const {
    for (const auto& [index, word] : words_) {
      for (uint64_t bits = word & mask[index]; bits != 0; bits &= bits - 1) {
        if (!visit(index * kBits + static_cast<size_t>(std::countr_zero(bits)))) return;
      }
    }
  }
  void remove_from(std::vector<uint64_t>& mask) const;

  static constexpr size_t kBits = 64;

 private:
  std::vector<std::pair<size_t, uint64_t>> words_;
  size_t size_ = 0;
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
  /// Keeps a whole node for a waiting job, as Slurm's plans do, until drop_claims().
  void claim(size_t node, Time from, Time until);
  void drop_claims();
  /// Returns whether that is a change.
  bool set_service(size_t node, Service service);

  /// For a host of an open pool, on which nothing runs: it now holds that many GPUs.
  void attach(size_t node, int gpus);
  [[nodiscard]] int attached(size_t node) const {
    return hardware(node).gpu_count() - static_cast<int>(nodes_[node].detached.size());
  }
  /// While that is on, no job starts there. Returns whether that is a change.
  bool keep_for_moves(size_t node, bool kept);

  /// Nothing where the node cannot be used at all.
  [[nodiscard]] std::optional<Occupancy> occupancy(size_t node, const Window& window) const;
  /// A bit set of the nodes in service that may have that many GPUs and a CPU free now.
  [[nodiscard]] const std::vector<uint64_t>& open_nodes(int gpus) const {
    return open_[std::min<size_t>(std::bit_width(static_cast<unsigned>(gpus)), open_.size() - 1)];
  }
  [[nodiscard]] const std::vector<uint64_t>& nodes_in_service() const { return in_service_; }
  /// Whether running jobs leave that much. With a `set`, the GPUs must be of it.
  [[nodiscard]] bool has_free(size_t node, const Footprint& wanted, int set) const {
    const Footprint& free = free_[node];
    return wanted.gpus <= free.gpus && wanted.cpus <= free.cpus && wanted.memory <= free.memory &&
           (set < 0 || hardware(node).gpus.size() == 1 ||
            std::ssize(free_gpus(node, set, wanted.gpus)) == wanted.gpus);
  }
  [[nodiscard]] const Footprint& free(size_t node) const { return free_[node]; }
  /// The first `most` that no running job has.
  [[nodiscard]] std::vector<int> free_gpus(size_t node, int set, int most) const;
  /// When running jobs will have left that much, if each uses all its time; never, for GPUs that it
  /// does not hold.
  [[nodiscard]] Time free_from(size_t node, const Footprint& wanted) const;
  /// When the first of its running jobs reaches its limit.
  [[nodiscard]] Time first_end(size_t node) const { return first_end_[node]; }
  /// The first moment, from `from` on, after which no claim or reservation is met for that long.
  [[nodiscard]] Time first_gap(size_t node, Time from, Duration length) const;

  /// Counts the nodes that searches have looked at, as a measure of work that needs no clock.
  void spend(size_t effort) const { effort_ += static_cast<int64_t>(effort); }
  [[nodiscard]] int64_t effort() const { return effort_; }

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }
  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] Time end_of(const Hold& hold) const;
  [[nodiscard]] const std::vector<Hold>& holds(size_t node) const { return nodes_[node].holds; }
  [[nodiscard]] const NodeLayout& layout(size_t node) const { return nodes_[node].layout; }
  [[nodiscard]] const std::string& name(size_t node) const { return cluster_.nodes[node].name; }
  [[nodiscard]] const Service& service(size_t node) const { return nodes_[node].service; }
  [[nodiscard]] int weight(size_t node) const { return cluster_.nodes[node].weight; }
  [[nodiscard]] const Hardware& hardware(size_t node) const {
    return *cluster_.nodes[node].hardware;
  }

 private:
  struct Closure {
    Time from;
    Time until;
    bool claimed = false;  ///< Else reserved.
  };
  struct NodeState {
    NodeLayout layout;
    Service service;
    std::vector<Hold> holds;        ///< By the time at which they end.
    std::vector<Closure> closures;  ///< By the time at which they begin.
    std::vector<int> gpu_users;     ///< How many running jobs each GPU has.
    std::vector<int> detached;      ///< They count as used.
    bool kept_for_moves = false;
  };

  void count(const Share& share, int times);
  void reindex(size_t node);
  void close(size_t node, Closure closure);
  [[nodiscard]] bool binds(const Hold& hold, const Window& window) const;
  [[nodiscard]] Usage held_at(size_t node, Time moment, const Window& window) const;

  const Cluster& cluster_;
  std::vector<NodeState> nodes_;
  std::vector<Footprint> free_;
  std::vector<Time> first_end_;
  std::array<std::vector<uint64_t>, 5> open_;  ///< With at least 0, 1, 2, 4 and 8 GPUs.
  std::vector<uint64_t> in_service_;
  std::vector<size_t> claimed_;
  Time now_;
  mutable int64_t effort_ = 0;
};

}  // namespace hetq
