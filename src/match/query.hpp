// A request, read against one cluster and ready to be matched.
#pragma once

#include "match/constraint.hpp"
#include "model/request.hpp"

namespace hetq {

struct Query {
  Request request;
  Constraint constraint;
  Constraint prefer;
  /// Whether hetq places the job: it then gets one GPU model, and any partition will do unless
  /// one is written. Otherwise the request means just what it means to Slurm.
  bool has_needs = false;
  bool any_partition = false;
  bool any_account = false;  ///< Set only while looking for what conflicts.
  bool mix_models = false;   ///< Take a plain request's nodes together, whatever their GPUs.
  std::vector<const GpuModel*> avoided;  ///< They meet the needs, but the job is not to get them.
  bool gpu_implied = false;  ///< A GPU need came with no GPU count, so `request` asks for one.
  Strings derived;           ///< Terms that follow from the job itself, which no fix may give up.
  /// If set, each verdict on this query or a copy counts it down, and at zero a diagnosis stops
  /// looking for better answers.
  int64_t* trials_left = nullptr;

  [[nodiscard]] bool out_of_trials() const { return trials_left != nullptr && *trials_left <= 0; }
};

/// With --choose=soonest, hetq places even a plain request, as it does one with needs.
bool asks_for_soonest(const Request& request);

/// Fails on malformed constraints, contradictory counts, and names that the cluster lacks. The
/// error's place is the long name of the option at fault, such as "constraint", where there is one.
Result<Query> make_query(Request request, const Cluster& cluster);

}  // namespace hetq
