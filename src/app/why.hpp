// Why a job waits or has failed, in plain words, and what to do about it.
#pragma once

#include "app/forecaster.hpp"

namespace hetq {

struct Suggestion {
  Strings flags;        ///< For `hetq update`, or for the next submission of a job that has ended.
  std::string command;  ///< Empty for a job that has ended.
  std::string effect;   ///< What it gives, and what it takes.
  std::optional<Duration> saves{};
  std::optional<Range<Time>> start{};
};

struct WhyReport {
  Job job;
  Time now;
  std::string cause{};  ///< One of the words that docs/json.md lists.
  std::string summary{};
  Strings details{};
  std::optional<bool> can_start{};  ///< As it stands, with nobody's help. Unset unless it waits.
  std::vector<JobId> blockers{};
  Outlook outlook{};
  std::vector<Suggestion> suggestions{};
  Strings basis{};
};

/// For an array, it explains the tasks that wait; else one that has failed; else one that runs.
Result<WhyReport> why(Engine& engine, const JobId& id, const std::string& speeds_path);

/// "QOS normal allows 4 GPUs for each user".
std::string quota_words(const Quota& quota);

}  // namespace hetq
