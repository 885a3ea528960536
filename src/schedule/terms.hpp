// A job as the scheduler sees it, and why it may have to wait.
#pragma once

#include <memory>

#include "model/control.hpp"
#include "schedule/placement.hpp"

namespace hetq {

/// What the tasks of an array have in common.
struct Terms {
  JobKey family{};  ///< The key of the job, or of its array's first task.
  std::string user;
  std::string name;
  std::shared_ptr<const Demand> demand;  ///< Null where the hardware no longer fits it.
  std::optional<Duration> time_limit;
  int nice = 0;  ///< Seconds of waiting that it gives up.
  int throttle = 0;
  std::optional<Time> begin;
  Dependencies after;
  bool cancel_if_doomed = false;
};

struct Entry {
  std::shared_ptr<const Terms> terms;
  int task = kNoTask;
  bool held = false;
};

enum class Wait : uint8_t {
  kNone,
  kResources,
  kPriority,
  kHeld,
  kBeginTime,
  kDependency,
  kDoomed,
  kArrayLimit,
  kBadConstraints,
  kPartitionDown,
  kOutOfService,
  kReservation,
  kUserJobLimit,
  kUserGpuLimit,
  kUserCpuLimit,
};

/// The reason as squeue words it.
std::string_view wait_word(Wait wait);

}  // namespace hetq
