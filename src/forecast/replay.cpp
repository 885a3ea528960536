#include "forecast/replay.hpp"

#include "forecast/chooser.hpp"

namespace hetq {
namespace {

constexpr size_t kSlices = 120;
constexpr double kSecondsPerHour = 3600;

/// What really becomes of a job. None of this reaches the scheduler or the chooser.
struct Fate {
  Duration length{0};  ///< At a slowdown of 1.
  std::shared_ptr<const Pace> pace;
  double least_slowdown = 1;
  Time queued;
  std::optional<Time> started;
  Time ended;
  int gpus = 0;
};

/// How long before the first submission a backfill pass ran. No configuration says that, but in a
/// trace the starts of jobs that have waited bunch at those seconds.
Duration backfill_phase(std::span<const Job> trace, Duration interval) {
  std::map<Duration, size_t> starts = {{Duration(0), 0}};
  for (const Job& job : trace) {
    if (job.started > job.submitted) ++starts[(*job.started - *trace.front().submitted) % interval];
  }
  const Duration usual =
      std::ranges::max_element(starts, {}, [](auto& each) { return each.second; })->first;
  return (interval - usual) % interval;
}

class Replayer {
 public:
  Replayer(std::span<const Job> trace, const Cluster& cluster, const SpeedTable& speeds,
           Strategy strategy)
      : trace_(trace),
        cluster_(cluster),
        speeds_(speeds),
        strategy_(strategy),
        origin_(trace.empty() ? Time() : *trace.front().submitted),
        casting_(cluster, {trace}, origin_),
        chooser_(casting_.stage(), speeds),
        fates_(trace.size()),
        clock_(
            casting_.stage(), origin_, {},
            [this](JobKey key, const Allocation& room) { return begin(key, room); },
            [this](JobKey key) { end(key); },
            backfill_phase(trace, cluster.policy.backfill_interval)) {}

  Replay run(const std::function<void(size_t)>& progress) {
    // A job that was held or dependent joins the queue when it became eligible.
    for (size_t i = 0; i < trace_.size(); ++i) {
      const Job& job = trace_[i];
      fates_[i].queued = *std::max(job.submitted, std::min(job.eligible, job.started));
      order_.push_back(i);
    }
    std::ranges::stable_sort(order_, {}, [&](size_t i) { return fates_[i].queued; });
    for (size_t turn = 0; turn < order_.size(); ++turn) {
      while (clock_.step(fates_[order_[turn]].queued)) {
      }
      submit(JobKey{static_cast<int64_t>(turn) + 1});
      if (progress) progress(turn + 1);
    }
    while (clock_.step()) {
    }
    return summary();
  }

 private:
  [[nodiscard]] size_t index_of(JobKey key) const {
    return order_[static_cast<size_t>(number_of(key) - 1)];
  }

  void submit(JobKey key) {
    const Job& job = trace_[index_of(key)];
    Fate& fate = fates_[index_of(key)];
    Terms terms = casting_.terms_of(job, key, casting_.demand_of(job));
    if (!terms.demand) return;
    fate.length = *job.ended - *job.started;
    fate.pace = job.gpus > 0 ? speeds_.pace_of(job.name) : nullptr;
    if (fate.pace) set_pace(job, fate, terms);
    const auto shared =
        strategy_ == Strategy::kSoonest
            ? chooser_.submit(key, terms,
                              {job.user, job.name, job.gpus, terms.time_limit.value_or(kForever)},
                              fate.queued)
            : std::make_shared<const Terms>(std::move(terms));
    clock_.submit(key, {shared}, fate.queued);
  }

  void set_pace(const Job& job, Fate& fate, Terms& terms) {
    const auto listed = speeds_.speed_on_type(job.name, job.gpu);
    const double traced_speed =
        listed ? *listed : 1 / fate.pace->on(casting_.model_of(job)).value_or(1);
    fate.length = scaled(fate.length, traced_speed);
    if (terms.time_limit < kForever && terms.time_limit)
      terms.time_limit = scaled(*terms.time_limit, traced_speed);
    terms.pace = fate.pace;
    terms.limit_scales = true;
    auto [known, is_new] = fastest_.try_emplace({terms.demand.get(), fate.pace.get()});
    auto& [slowdown, pinned] = known->second;
    for (const GpuModel* model :
         is_new ? models_of(*terms.demand) : std::vector<const GpuModel*>()) {
      const double here = fate.pace->on(model).value_or(1);
      auto only = chooser_.narrow(terms.demand, {model});
      if (only && (!pinned || here < slowdown)) known->second = {here, std::move(only)};
    }
    if (pinned) fate.least_slowdown = slowdown;
    if (pinned && strategy_ == Strategy::kFastest) terms.demand = pinned;
  }

  Duration begin(JobKey key, const Allocation& room) {
    Fate& fate = fates_[index_of(key)];
    const Duration length = scaled(fate.length, slowdown_of(room, fate.pace.get(), cluster_));
    fate.started = clock_.now();
    fate.ended = clock_.now() + length;
    fate.gpus = room.gpus();
    cpu_seconds_ += room.cpus() * seconds_in(length);
    for (const Share& share : room.shares) {
      const Hardware& hardware = *cluster_.nodes[share.node].hardware;
      for (const int gpu : share.gpus) {
        ModelUse& use = use_[hardware.gpus[hardware.set_of(gpu)].model.get()];
        use.gpu_hours += seconds_in(length) / kSecondsPerHour;
        use.jobs += &share == room.shares.data() && gpu == share.gpus[0] ? 1 : 0;
      }
    }
    if (strategy_ == Strategy::kSoonest) chooser_.started(key, room, clock_.now());
    return length;
  }

  void end(JobKey key) {
    if (strategy_ == Strategy::kSoonest)
      chooser_.ended(key, trace_[index_of(key)].state == "COMPLETED", clock_.now());
  }

  /// Adds `amount` for the time from `from` to `until` to the means over the slices.
  void spread(std::vector<double>& slices, Duration span, Time from, Time until, int amount) const {
    const double scale = kSlices / seconds_in(span);
    const double first = seconds_in(from - origin_) * scale;
    const double last = seconds_in(until - origin_) * scale;
    for (auto slice = static_cast<size_t>(first);
         slice < kSlices && static_cast<double>(slice) < last; ++slice) {
      const auto edge = static_cast<double>(slice);
      slices[slice] += amount * (std::min(last, edge + 1) - std::max(first, edge));
    }
  }

  void add_use(Replay& result) {
    const double hours = seconds_in(std::max(result.span, Duration(1))) / kSecondsPerHour;
    std::vector<const GpuModel*> models;
    double cpus = 0;
    for (const Node& node : cluster_.nodes) {
      if (node.state != NodeState::kUp || node.login) continue;
      cpus += node.hardware->cpus;
      for (const GpuSet& set : node.hardware->gpus) {
        add_unique(models, set.model.get());
        use_[set.model.get()].count += node.pooled ? node.pooled->attached : set.count;
      }
    }
    ModelUse all;
    for (const GpuModel* model : models) {
      ModelUse& use = result.models.emplace_back(use_[model]);
      use.gpu = model->name;
      use.utilisation =
          use.gpu_hours / hours / static_cast<double>(std::max<int64_t>(1, use.count));
      all.count += use.count;
      all.gpu_hours += use.gpu_hours;
    }
    if (all.count > 0)
      result.gpu_utilisation = all.gpu_hours / hours / static_cast<double>(all.count);
    result.cpu_utilisation = cpu_seconds_ / kSecondsPerHour / hours / std::max(1.0, cpus);
  }

  Replay summary() {
    Replay result{.waiting_jobs = std::vector<double>(kSlices),
                  .busy_gpus = std::vector<double>(kSlices)};
    std::vector<Duration> waits;
    for (size_t i = 0; i < fates_.size(); ++i) {
      const Fate& fate = fates_[i];
      if (!fate.started) {
        result.never_run.push_back(i);
        continue;
      }
      result.mean_wait += seconds_in(waits.emplace_back(*fate.started - fate.queued));
      result.mean_turnaround += seconds_in(fate.ended - fate.queued);
      result.mean_lost +=
          seconds_in(fate.ended - fate.queued - scaled(fate.length, fate.least_slowdown));
      result.span = std::max(result.span, fate.ended - origin_);
    }
    result.jobs = waits.size();
    for (double* sum : {&result.mean_wait, &result.mean_turnaround, &result.mean_lost})
      *sum /= static_cast<double>(std::max<size_t>(1, result.jobs));
    std::ranges::sort(waits);
    for (size_t percent = 0; percent <= 100 && !waits.empty(); ++percent)
      result.wait_percentiles.push_back(waits[(waits.size() - 1) * percent / 100]);
    for (const Fate& fate : fates_) {
      if (!fate.started || result.span == Duration(0)) continue;
      spread(result.waiting_jobs, result.span, fate.queued, *fate.started, 1);
      spread(result.busy_gpus, result.span, *fate.started, fate.ended, fate.gpus);
    }
    add_use(result);
    return result;
  }

  const std::span<const Job> trace_;
  const Cluster& cluster_;
  const SpeedTable& speeds_;
  const Strategy strategy_;
  const Time origin_;
  Casting casting_;
  Chooser chooser_;
  std::vector<Fate> fates_;
  std::vector<size_t> order_;  ///< Indices into the trace, by key.
  VirtualRun clock_;
  /// The least slowdown that a demand can get, and the demand for only that model.
  std::map<std::pair<const Demand*, const Pace*>, std::pair<double, std::shared_ptr<const Demand>>>
      fastest_;
  std::map<const GpuModel*, ModelUse> use_;
  double cpu_seconds_ = 0;
};

}  // namespace

Replay replay(std::span<const Job> trace, const Cluster& cluster, const SpeedTable& speeds,
              Strategy strategy, const std::function<void(size_t)>& progress) {
  return Replayer(trace, cluster, speeds, strategy).run(progress);
}

}  // namespace hetq
