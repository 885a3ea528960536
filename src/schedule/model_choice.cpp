#include "schedule/model_choice.hpp"

namespace hetq {

std::optional<Duration> ModelChoice::time_left(const Running& job) const {
  const Duration elapsed = board_.now - job.started;
  const Duration most = std::max(Duration(1), job.allocation.limit - elapsed);
  if (!job.terms->usual_length) return most < kForever / 2 ? std::optional(most) : std::nullopt;
  const Duration usual = scaled(*job.terms->usual_length,
                                slowdown_of(job.allocation, job.terms->pace.get(), board_.cluster));
  // The longer a job overruns, the longer it is expected to go on, so nobody waits for ever.
  return std::min(most, std::chrono::abs(usual - elapsed) + Duration(1));
}

std::vector<Duration> ModelChoice::times_until_free(const Demand& demand,
                                                    const GpuModel* model) const {
  const Timeline& timeline = board_.timeline;
  std::map<std::pair<size_t, int>, Duration> gpus;
  const auto add_node = [&](size_t node) {
    const Hardware& hardware = timeline.hardware(node);
    for (int gpu = 0; gpu < hardware.gpu_count(); ++gpu) {
      if (hardware.gpus[hardware.set_of(gpu)].model.get() == model)
        gpus[{node, gpu}] = contains(timeline.service(node).gpus_out, gpu) ? kForever : Duration(0);
    }
    for (const Hold& hold : timeline.holds(node)) {
      const Duration left = hold.kind == Hold::Kind::kRunning
                                ? time_left(board_.running.at(hold.job)).value_or(kForever)
                                : Duration(0);
      for (const int gpu : hold.share.gpus) {
        if (const auto known = gpus.find({node, gpu}); known != gpus.end())
          known->second = std::max(known->second, left);
      }
    }
    return true;
  };
  for (const Demand::Option& option : demand.options) {
    for (const Berth& berth : option.berths) {
      if (berth.model == model) berth.group->nodes.for_each(timeline.nodes_in_service(), add_node);
    }
  }
  std::vector<Duration> times;
  for (const auto& [gpu, left] : gpus) times.push_back(left);
  std::ranges::sort(times);
  return times;
}

ModelChoice::Outcome ModelChoice::choose(const Terms& terms, size_t jobs) {
  // With no run time to weigh a wait against, this only ranks the GPUs that are free.
  constexpr Duration kAnyLength = std::chrono::hours(1);
  const Shape& shape = terms.demand->shape;
  const int64_t gpus = std::max(shape.gpus, shape.gpus_per_node * shape.min_nodes);
  const std::vector<const GpuModel*> models = models_of(*terms.demand);
  std::vector<Prospect> prospects;
  Ask ask = board_.ask_of(terms);
  for (const GpuModel* model : models) {
    Prospect& prospect = prospects.emplace_back();
    ask.only_model = model;
    if (!place(ask, board_.timeline, board_.now, true)) continue;
    if (const auto slowdown = terms.pace->on(model))
      prospect.length = scaled(terms.usual_length.value_or(kAnyLength), *slowdown);
    if (place(ask, board_.timeline, board_.now)) prospect.wait = Duration(0);
    if (prospect.wait || !prospect.length || !terms.usual_length) continue;
    std::vector<Duration> times = times_until_free(*terms.demand, model);
    std::erase(times, kForever);
    // If the GPUs are free, something else is in the way, and nothing says for how long.
    if (std::ssize(times) < gpus || times[static_cast<size_t>(gpus - 1)] == Duration(0)) continue;
    const Duration ahead =
        backlog_[model] + *prospect.length * gpus * (static_cast<int64_t>(jobs) - 1);
    prospect.wait = times[static_cast<size_t>(gpus - 1)] + ahead / std::ssize(times);
  }
  const Duration limit = limit_in(*terms.demand->options.front().partition, terms.time_limit);
  const std::vector<Verdict> verdicts =
      judge_prospects(prospects, terms.limit_scales || !terms.usual_length ? kForever : limit);
  // Of those that are kept, a free one comes first, then the one that finishes soonest.
  std::optional<std::tuple<bool, Duration, size_t>> best;
  for (size_t i = 0; i < models.size(); ++i) {
    const auto& [wait, length, all_done] = prospects[i];
    if (verdicts[i] != Verdict::kKeep || (!wait && !length)) continue;
    const std::tuple rank(wait != Duration(0), wait.value_or(kForever) + length.value_or(kForever),
                          i);
    best = std::min(best.value_or(rank), rank);
  }
  if (!best) return {};
  const auto [busy, finish, index] = *best;
  if (!busy) return {models[index]};
  backlog_[models[index]] += *prospects[index].length * gpus * static_cast<int64_t>(jobs);
  return {models[index], prospects[index].wait.value_or(kForever)};
}

}  // namespace hetq
