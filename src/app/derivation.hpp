// Works a job's needs out from its workload, its model and its binary.
#pragma once

#include "advise/binary.hpp"
#include "advise/model_memory.hpp"
#include "engine/engine.hpp"
#include "match/matcher.hpp"

namespace hetq {

/// The request with those needs added, for one number of GPUs.
struct Variant {
  Request request;
  AddedNeeds added;
  int gpus = 1;
  std::vector<const GpuModel*> others;  ///< The models that take another number.
};

struct Derivation {
  /// One, unless hetq is to find how many GPUs a model takes. The fewest come first.
  std::vector<Variant> variants;
  bool finds_count = false;
  std::optional<Workload> workload;
  std::optional<ModelTask> model;
  Strings warnings;
};

/// The binary that --binary names, or else the job's command if that is one. Its CPU architecture
/// is left unknown where each node has its own copy.
Result<std::optional<Binary>> binary_of(const Submission& submission, const Engine& engine);

/// Whether any option asks for needs to be worked out.
bool names_a_source(const Submission& submission);

/// A binary that was not named adds only needs that make a difference, so that a plain request
/// stays plain where it can.
Result<Derivation> derive_needs(const Submission& submission, const std::optional<Binary>& binary,
                                const Cluster& cluster);

Result<Query> query_of(const Submission& submission, const Variant& variant,
                       const Cluster& cluster);
/// Without the routes and rejections that belong to other variants.
Match match_own(const Query& query, const Variant& variant, const Cluster& cluster);

/// The fewest GPUs that are in service, else that could run the job, else that come closest.
const Variant& best_variant(const Derivation& derivation, const Cluster& cluster);

/// What was added and why, a line for each term, and the model's arithmetic.
Strings derivation_lines(const Derivation& derivation, const Variant& variant);

/// A warning for each of those GPUs on which the model only just fits.
Strings tight_fits(const Derivation& derivation, const Variant& variant,
                   const std::vector<Route>& routes);

}  // namespace hetq
