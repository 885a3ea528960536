// What is there: the answers of `gpus` and `nodes`.
#pragma once

#include <vector>

#include "app/target.hpp"
#include "model/request.hpp"

namespace hetq {

/// A cluster, and the part of it that the user asked about.
struct Survey {
  Cluster cluster;
  /// For each node shown, its index and those of its GPU sets that meet the constraint.
  std::vector<std::pair<size_t, std::vector<size_t>>> nodes;
  std::string account;
  bool in_full = false;  ///< One node was asked for by name.
};

/// Of `filter`, only the constraint, partitions, node list and account count. `target` is as in
/// --on.
Result<Survey> survey(Engine& engine, const std::string& target, const Request& filter,
                      Detail detail);

/// One GPU model across the cluster.
struct GpuSummary {
  const GpuModel* model = nullptr;
  int count = 0;  ///< GPUs of dead nodes never count.
  int free = 0;
  int out_of_service = 0;
  int dead = 0;
  bool stand_in = false;
  bool usable = false;  ///< By this user, with one of `accounts` if there are any.
  Strings accounts;
  Strings partitions;
  Strings ssh_nodes;
  Strings pools;
  Strings nodes;
};

/// The largest memory first. They point into the survey.
std::vector<GpuSummary> summarise_gpus(const Survey& survey);

}  // namespace hetq
