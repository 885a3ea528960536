// How a cluster orders and limits its jobs. The defaults are Slurm's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/units.hpp"

namespace hetq {

/// One ceiling of a QOS or an association.
struct Cap {
  enum class Scope { kAll, kEachUser, kEachAccount, kEachJob };
  enum class Resource { kJobs, kNodes, kCpus, kMemoryMib, kGpus, kMinutes };
  Scope scope = Scope::kAll;
  Resource resource = Resource::kJobs;
  std::string gpu_type;  ///< Empty for every type.
  int64_t most = 0;
};

struct Qos {
  std::string name;
  int64_t priority = 0;
  std::vector<Cap> caps;
};

/// An account, or a user's part in one.
struct Association {
  std::string account;
  std::string user;              ///< Empty for the account itself.
  std::optional<size_t> parent;  ///< Its index, which is lower than this one's.
  double shares = 1;
  std::optional<double> usage;  ///< Decayed, in CPU seconds.
  std::vector<Cap> caps;
};

/// The multifactor plugin's. With all of them zero, jobs start in order of submission.
struct PriorityWeights {
  double age = 0;
  double fair_share = 0;
  double size = 0;
  double partition = 0;
  double qos = 0;
  double cpus = 0;
  double gpus = 0;
  bool favour_small = false;
  Duration max_age = std::chrono::days(7);
  Duration half_life = std::chrono::days(7);
  Duration period = std::chrono::minutes(5);
};

struct Policy {
  /// The one-machine engine's order, in which users take turns. Nothing below then applies.
  bool by_turns = false;

  Duration submit_delay{3};  ///< The least time from one main pass to the next that a job asks for.
  Duration full_interval{60};
  int main_depth = 100;

  bool backfill = true;
  Duration backfill_interval{30};
  Duration resolution{60};
  Duration window = std::chrono::days(1);
  int backfill_depth = 500;
  int depth_per_user = 0;  ///< Zero for no limit.
  int array_plans = 20;

  PriorityWeights weights;
  std::vector<Qos> qos;
  std::vector<Association> associations;
  bool enforces_limits = false;
  bool hides_jobs = false;  ///< PrivateData keeps other users' jobs out of sight.
};

}  // namespace hetq
