// What a job asks for: the part of its options that decides where it can run.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/text.hpp"
#include "model/units.hpp"

namespace hetq {

/// "a100:2" in --gpus, or "shard:4" in --gres.
struct GresAsk {
  std::string type;  ///< For GPUs the GRES type, if any; else "name" or "name:type".
  int64_t count = 0;

  bool operator==(const GresAsk&) const = default;
};
using GresAsks = std::vector<GresAsk>;

/// Whether GPU models on which a job would clearly finish later are left out.
enum class Choice { kAsAsked, kSoonest };

/// An unset or empty member was not written.
struct Request {
  GresAsks gpus;
  GresAsks gres_gpus;  ///< The GPUs in --gres. They replace gpus_per_node, as in Slurm.
  GresAsks gpus_per_node;
  GresAsks gpus_per_socket;
  GresAsks gpus_per_task;
  GresAsks other_gres;
  bool no_gpus = false;            ///< A count of zero was written.
  std::optional<Bytes> gpu_share;  ///< The VRAM of a job that will share its GPU with others.

  std::optional<int> min_nodes;
  std::optional<int> max_nodes;
  std::optional<int> tasks;
  std::optional<int> tasks_per_node;
  std::optional<int> tasks_per_gpu;
  std::optional<int> cpus_per_task;
  std::optional<int> cpus_per_gpu;
  std::optional<int> min_cpus;
  std::optional<int> sockets_per_node;
  std::optional<int> threads_per_core;
  bool exclusive = false;
  bool overcommit = false;

  std::optional<Bytes> memory;  ///< Zero asks for all of each node's.
  std::optional<Bytes> memory_per_cpu;
  std::optional<Bytes> memory_per_gpu;
  std::optional<Duration> time_limit;
  std::optional<Duration> min_time;

  std::string constraint;
  std::string prefer;
  Strings partitions;
  Strings nodelist;
  Strings exclude;
  std::string account;
  std::string qos;
  std::string reservation;
  std::optional<Choice> choice;

  bool operator==(const Request&) const = default;

  /// Every list that asks for GPUs.
  [[nodiscard]] auto gpu_lists() {
    return std::array{&gpus, &gres_gpus, &gpus_per_node, &gpus_per_socket, &gpus_per_task};
  }
  [[nodiscard]] auto gpu_lists() const {
    return std::array{&gpus, &gres_gpus, &gpus_per_node, &gpus_per_socket, &gpus_per_task};
  }
  [[nodiscard]] bool wants_gpus() const;
  /// The GRES types written, without repeats.
  [[nodiscard]] Strings gpu_types() const;
  /// Makes every GPU ask one of `type`, or untyped.
  void set_gpu_type(const std::string& type);
};

int64_t total(const GresAsks& asks);

}  // namespace hetq
