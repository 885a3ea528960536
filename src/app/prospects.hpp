// When a job that has not been submitted would start and finish on each GPU model.
#pragma once

#include "app/fit.hpp"
#include "app/forecaster.hpp"

namespace hetq {

/// The submission as the queue would show it, with the id 0.
Job proposed_job(const Submission& submission, const Query& query, const Cluster& cluster,
                 const Engine& engine);

/// Gives each option its ranges, puts the soonest first, and says what that rests on.
void add_forecasts(FitReport& report, const Job& job, const Query& query, const Match& found,
                   const Cluster& cluster, Forecaster& forecaster);

/// Puts the option that finishes first at the top, and marks it.
void put_soonest_first(std::vector<FitOption>& options);

struct LeftOut {
  std::vector<const GpuModel*> models;
  std::string note;
};

/// The models of `routes` on which the job clearly finishes later, or overruns its time limit.
/// Unless the job's speeds are known on two of them, it reads no queue and leaves none out.
Result<LeftOut> models_to_leave_out(const Submission& submission, const Query& query,
                                    const std::vector<Route>& routes,
                                    const std::optional<Workload>& workload, Cluster& cluster,
                                    Engine& engine);

}  // namespace hetq
