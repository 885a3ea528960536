// The part of a job's options that says when and how it runs, rather than where.
#pragma once

#include <optional>
#include <vector>

#include "model/job.hpp"

namespace hetq {

struct Dependency {
  enum class Kind { kAfter, kAfterAny, kAfterOk, kAfterNotOk, kAfterCorr };
  Kind kind = Kind::kAfterAny;
  JobKey job{};
  int task = kNoTask;  ///< Unless one is named, it is every task of an array.
  Duration delay{0};   ///< Only with kAfter.
};

struct Dependencies {
  std::vector<Dependency> items;
  bool any = false;        ///< One of them is enough.
  bool singleton = false;  ///< The user's earlier jobs of the same name must have ended.
};

/// A signal that is sent some time before the time limit.
struct WarningSignal {
  int number = 0;
  Duration lead{60};
  bool to_script = false;  ///< To the batch script alone, instead of the steps.
};

struct Control {
  std::string name;
  std::string comment;
  std::string wckey;
  std::string output;  ///< File name patterns.
  std::string error;
  std::string input;
  bool append = false;
  int throttle = 0;  ///< The most tasks of an array that run at once; zero for no limit.
  Dependencies after;
  bool cancel_if_doomed = false;  ///< Where `after` can no longer be met.
  std::optional<Time> begin;
  bool requeue = true;
  std::optional<WarningSignal> warning;
  int nice = 0;
};

}  // namespace hetq
