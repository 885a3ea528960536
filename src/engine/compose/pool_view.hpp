// One pool with its running and waiting jobs, as the planner takes it, and what it would do.
#pragma once

#include "engine/compose/journal.hpp"
#include "model/job.hpp"
#include "schedule/pool_plan.hpp"

namespace hetq {

struct PoolView {
  enum class Aim { kNone, kJobs, kAsked, kReturn };

  std::string name;
  std::string gpu;
  Strings hosts;
  Strings remarks;  ///< For each host, why it is frozen.
  PoolState state;
  std::vector<PoolWant> wants;
  std::vector<JobId> waiting;  ///< For each want.

  Aim aim = Aim::kNone;
  PoolPlan plan;
  std::optional<Time> due;  ///< For a return that is not yet.

  void freeze(size_t host, std::string remark);
  [[nodiscard]] std::vector<JobId> served() const;
};

/// The pool is open. It has no plan yet.
PoolView view_pool(const Cluster& cluster, size_t pool, const std::vector<Job>& queue, Time now);

/// An operator's layout comes first, then the jobs, then the way back. Notes in the record since
/// when the pool is quiet. Fails if that layout cannot be had.
Status decide(PoolView& view, const Pool& pool, PoolRecord& record);

}  // namespace hetq
