// In a replay, does for each job what `submit --choose=soonest` would have done.
//
// It is told of starts and ends as they happen and of nothing else, so it knows neither how long a
// job really runs nor what is still to come.
#pragma once

#include "forecast/casting.hpp"
#include "forecast/sampling.hpp"

namespace hetq {

class Chooser {
 public:
  Chooser(const Stage& stage, SpeedTable speeds) : stage_(stage), run_times_(std::move(speeds)) {}

  /// The job's terms, narrowed to the models that finish it about as soon as the best.
  std::shared_ptr<const Terms> submit(JobKey key, Terms terms, const JobKind& kind, Time now);
  void started(JobKey key, const Allocation& room, Time now);
  void ended(JobKey key, bool completed, Time now);

  /// The same object for the same arguments.
  std::shared_ptr<const Demand> narrow(const std::shared_ptr<const Demand>& demand,
                                       const std::vector<const GpuModel*>& models);

 private:
  struct Known {
    Actor actor;
    JobKind kind;
  };
  /// When a job with some demand would start on each of its models, as of the last forecast.
  struct Starts {
    std::vector<std::optional<Time>> by_model;
    size_t made_at = 0;
  };

  Starts& starts_for(const Actor& job, Time now);

  const Stage& stage_;
  RunTimes run_times_;
  std::map<JobKey, Known> jobs_;
  std::map<std::pair<const Demand*, std::vector<const GpuModel*>>, std::shared_ptr<const Demand>>
      narrow_;
  std::map<const Demand*, Starts> starts_;
  size_t waiting_ = 0;
  size_t events_ = 0;
};

}  // namespace hetq
