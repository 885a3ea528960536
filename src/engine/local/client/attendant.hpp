// Runs a step, or an allocation's command, below the user's own command, so that it has the user's
// terminal. The job's keeper grants it and can end it.
//
// The work is done by a child process, which outlives a client that is killed for as long as it
// takes to end what that has started.
#pragma once

#include <functional>

#include "engine/local/client/tasks.hpp"

namespace hetq {

struct Attendance {
  const Submission& submission;
  Voice voice = Voice::kHetq;
  Order request;  ///< kHold or kOpenStep.
  Strings environment;
  std::string keeper_folder;
  /// Finds the keeper again, where the job may have been given to another.
  std::function<Result<std::string>()> relocate;
};

/// Returns the exit status of what has run, or of having been refused.
Result<int> attend(Attendance attendance);

}  // namespace hetq
