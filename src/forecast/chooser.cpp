#include "forecast/chooser.hpp"

namespace hetq {
namespace {

/// A forecast serves until this share of the waiting jobs has changed.
constexpr size_t kWaitingPerStaleEvent = 16;

int64_t gpus_of_model(const Demand& demand, const GpuModel* model) {
  int64_t gpus = 0;
  for (const Demand::Option& option : demand.options) {
    for (const Berth& berth : option.berths) {
      if (berth.model == model)
        gpus +=
            berth.group->hardware->gpu_count() * static_cast<int64_t>(berth.group->nodes.size());
    }
  }
  return std::max<int64_t>(1, gpus);
}

}  // namespace

std::shared_ptr<const Demand> Chooser::narrow(const std::shared_ptr<const Demand>& demand,
                                              const std::vector<const GpuModel*>& models) {
  auto& known = narrow_[{demand.get(), models}];
  if (!known) known = std::make_shared<const Demand>(narrowed(*demand, models));
  return known->options.empty() ? nullptr : known;
}

Chooser::Starts& Chooser::starts_for(const Actor& job, Time now) {
  const auto& demand = job.entry.terms->demand;
  Starts& starts = starts_[demand.get()];
  if (!starts.by_model.empty() && (events_ - starts.made_at) * kWaitingPerStaleEvent < waiting_)
    return starts;
  Scene scene{now};
  scene.actors.reserve(jobs_.size() + 8);
  for (const auto& [key, known] : jobs_) scene.actors.push_back(known.actor);
  std::vector<Watch> watches;
  for (const GpuModel* model : models_of(*demand)) {
    Terms terms = *job.entry.terms;
    terms.family = job.key + std::ssize(watches);
    terms.demand = narrow(demand, {model});
    watches.push_back({scene.actors.size()});
    scene.actors.push_back(
        {terms.family, Entry{std::make_shared<const Terms>(terms)}, job.estimate, now});
  }
  starts = {{}, events_};
  for (const Outlook& outlook : sample_outlooks(stage_, scene, watches, {.most_samples = 1}))
    starts.by_model.push_back(outlook.start ? std::optional(outlook.start->p50) : std::nullopt);
  return starts;
}

std::shared_ptr<const Terms> Chooser::submit(JobKey key, Terms terms, const JobKind& kind,
                                             Time now) {
  const auto estimate = run_times_.estimate(kind);
  const auto length = estimate->usual();
  const std::vector<const GpuModel*> models = models_of(*terms.demand);
  if (stage_.policy.by_turns) {
    const auto listed = terms.pace;
    add_expectations(terms, *estimate, true);
    terms.limit_scales &= listed == terms.pace;
  } else if (models.size() > 1 && length && terms.pace) {
    Starts& starts = starts_for({key, Entry{std::make_shared<const Terms>(terms)}, estimate}, now);
    std::vector<Prospect> prospects(models.size());
    for (size_t i = 0; i < models.size(); ++i) {
      if (const auto start = starts.by_model[i]) prospects[i].wait = std::max(*start, now) - now;
      if (const auto slowdown = terms.pace->on(models[i]))
        prospects[i].length = scaled(*length, *slowdown);
    }
    const std::vector<Verdict> verdicts = judge_prospects(prospects, kForever);
    std::vector<const GpuModel*> kept;
    std::optional<size_t> first_free;
    for (size_t i = 0; i < models.size(); ++i) {
      if (verdicts[i] != Verdict::kKeep) continue;
      kept.push_back(models[i]);
      if (prospects[i].wait && (!first_free || prospects[i].wait < prospects[*first_free].wait))
        first_free = i;
    }
    // Until the next forecast, the job counts as so much more work ahead on that model.
    if (first_free) {
      *starts.by_model[*first_free] += prospects[*first_free].length.value_or(*length) * kind.gpus /
                                       gpus_of_model(*terms.demand, models[*first_free]);
    }
    if (auto narrow_demand = narrow(terms.demand, kept)) terms.demand = std::move(narrow_demand);
  }
  ++waiting_;
  ++events_;
  auto shared = std::make_shared<const Terms>(std::move(terms));
  jobs_[key] = {Actor{key, Entry{shared}, estimate, now}, kind};
  return shared;
}

void Chooser::started(JobKey key, const Allocation& room, Time now) {
  --waiting_;
  Actor& actor = jobs_.at(key).actor;
  actor.held = room;
  actor.since = now;
}

void Chooser::ended(JobKey key, bool completed, Time now) {
  ++events_;
  const auto [actor, kind] = std::move(jobs_.extract(key).mapped());
  const Share& share = actor.held->shares.front();
  const Hardware& hardware = *stage_.cluster.nodes[share.node].hardware;
  run_times_.learn(
      kind, now - actor.since,
      share.gpus.empty() ? nullptr : hardware.gpus[hardware.set_of(share.gpus[0])].model.get(),
      completed);
}

}  // namespace hetq
