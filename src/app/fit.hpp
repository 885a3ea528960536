// The answer to "where can this run?", ready to print or to turn into JSON.
#pragma once

#include <optional>
#include <vector>

#include "app/derivation.hpp"
#include "app/target.hpp"
#include "forecast/sampling.hpp"

namespace hetq {

/// The routes on one GPU model under one account, taken together.
struct FitOption {
  std::optional<GpuModel> model;  ///< Unset for a job with no GPUs, or with several models.
  std::string gpu;                ///< Empty for a job with no GPUs.
  std::string arch;
  Strings accounts;
  bool needs_other_account = false;
  Strings partitions;
  Strings ssh_nodes;
  Strings nodes;
  size_t node_count = 0;  ///< How many of them the job takes.
  int gpus_taken = 0;     ///< By the job.
  int gpus = 0;           ///< On those nodes.
  int free_gpus = 0;
  Availability availability = Availability::kOutOfService;
  std::string why_no_start;
  std::vector<size_t> routes;  ///< Indices into the match.
  Outlook outlook;
  Verdict verdict = Verdict::kKeep;  ///< What --choose=soonest would make of it.
  bool soonest = false;
};

struct RuledOut {
  std::string gpu;
  std::string reason;
  bool unknown = false;  ///< Only because a fact is missing.
};

struct Fix {
  Strings args;        ///< The whole request.
  std::string change;  ///< What to write differently.
  std::string gives;   ///< What that request can get.
};

struct FitReport {
  std::string cluster;
  Strings request;          ///< As hetq has read it, with script, environment and flags merged.
  std::optional<Time> now;  ///< Unset where the target has no live state, and is taken as idle.
  std::vector<FitOption> options;
  size_t tasks = 0;  ///< Of an array. Each option's finish is that of the last.
  Time asked_at;
  Strings basis;  ///< What the forecasts rest on.
  std::vector<RuledOut> ruled_out;
  Strings conflict;
  std::string explanation;
  std::vector<Fix> fixes;
  std::string help;
  Derivation derivation;  ///< Its variants are those that are shown.
  Strings warnings;

  [[nodiscard]] bool feasible() const { return !options.empty(); }
};

std::vector<RuledOut> ruled_out_of(const Match& found, const Query& query, const Cluster& cluster);
FitReport report_fit(const Query& query, const Match& found, const Cluster& cluster);

/// Why nothing fits, with the fixes as the remedy.
Error no_fit_error(const FitReport& report);

Result<FitReport> fit_on(const Submission& submission, Engine& engine);
/// One report for each target.
Result<std::vector<FitReport>> fit(const Submission& submission, std::vector<Target>& targets);

}  // namespace hetq
