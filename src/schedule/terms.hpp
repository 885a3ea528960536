// A job as the scheduler sees it, and why it may have to wait.
#pragma once

#include <memory>

#include "model/control.hpp"
#include "schedule/quotas.hpp"

namespace hetq {

/// What the tasks of an array have in common.
struct Terms {
  JobKey family{};  ///< The key of the job, or of its array's first task.
  std::string user;
  std::string name;                      ///< May be left empty if no job with it is a singleton.
  std::shared_ptr<const Demand> demand;  ///< Null where the hardware no longer fits it.
  std::optional<Duration> time_limit;
  int nice = 0;  ///< Seconds of waiting that it gives up.
  int throttle = 0;
  std::optional<Time> begin;
  Dependencies after;
  bool cancel_if_doomed = false;

  std::shared_ptr<const Pace> pace;      ///< Null where its speeds are unknown.
  std::optional<Duration> usual_length;  ///< At a slowdown of 1.
  bool waits_for_faster = false;         ///< It passes up a free GPU that would finish it later.
  bool limit_scales = false;             ///< With its pace, as in a replay.

  // Only Slurm's order uses the rest.
  double priority = 0;  ///< Without the parts for age, fair share and partition.
  Time accrues_from;
  std::optional<size_t> association;
  std::shared_ptr<const std::vector<Quota>> quotas;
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
  kQuota,
};

/// The reason as squeue words it.
std::string_view wait_word(Wait wait);

}  // namespace hetq
