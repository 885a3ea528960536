#include "app/forecaster.hpp"

#include <fmt/format.h>

#include "slurmtext/control_text.hpp"
#include "sys/file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

/// No finer than an estimate deserves.
Duration rounded(Duration length) {
  using std::chrono::hours;
  using std::chrono::minutes;
  Duration step{1};
  if (length >= minutes(1)) step = minutes(1);
  if (length >= hours(1)) step = minutes(5);
  if (length >= hours(10)) step = hours(1);
  if (length >= hours(72)) step = hours(24);
  return (length + step / 2) / step * step;
}

}  // namespace

Result<SpeedTable> load_speeds(const Engine& engine, Cluster& cluster, const std::string& path) {
  const std::string file = path.empty() ? engine.speeds_path() : path;
  if (path.empty() && !path_exists(file)) return SpeedTable();
  auto speeds = read_file(file).and_then(
      [&](const std::string& text) { return SpeedTable::read(text, file, cluster); });
  if (speeds || !path.empty()) return speeds;
  add_unique(cluster.warnings, "the table of speeds is not used: " + describe(speeds.error()));
  return SpeedTable();
}

Result<std::unique_ptr<Forecaster>> Forecaster::open(Engine& engine, Cluster& cluster,
                                                     ForecastInputs inputs) {
  auto made = std::make_unique<Forecaster>();
  made->cluster_ = &cluster;
  SpeedTable speeds = HETQ_TRY(load_speeds(engine, cluster, inputs.speeds_path));
  Result<std::vector<Job>> queue =
      inputs.queue ? std::move(*inputs.queue) : engine.jobs({.live = true});
  if (!queue)
    cluster.warnings.push_back("the queue is not taken into account: " + queue.error().cause);
  made->queue_ = std::move(queue).value_or(std::vector<Job>());
  made->now_ = engine.now();
  mark_promised(cluster, made->queue_);
  engine.read_limits(cluster);
  made->history_ = engine.history(cluster, false);
  // Accounting lags, and some sites have none: the queue knows the latest ends.
  std::set<std::pair<std::string_view, std::optional<Time>>> unseen;
  for (const Job& job : made->queue_) {
    if (job.finished() && job.started && !job.nodes.empty())
      unseen.emplace(job.raw_id, job.started);
  }
  for (const Job& job : made->history_) unseen.erase({job.raw_id, job.started});
  for (const Job& job : unseen.empty() ? std::span<const Job>() : made->queue_) {
    if (job.finished() && unseen.contains({job.raw_id, job.started})) made->history_.push_back(job);
  }
  made->twin_.emplace(
      cluster, made->queue_, made->history_, std::move(speeds), made->now_,
      inputs.asker ? std::span<const Job>(&*inputs.asker, 1) : std::span<const Job>());
  return made;
}

std::optional<size_t> Forecaster::index_of(const JobId& id) const {
  if (index_.empty()) {
    for (size_t i = 0; i < queue_.size(); ++i) {
      if (!queue_[i].finished()) index_.emplace(queue_[i].id.text(), i);
    }
  }
  if (const auto found = index_.find(id.text()); found != index_.end()) return found->second;
  // One waiting task of an array stands in the queue with the others.
  const auto holder = !id.task() ? queue_.end() : std::ranges::find_if(queue_, [&](const Job& job) {
    return job.pending() && id.covers(job.id);
  });
  return holder != queue_.end() ? std::optional<size_t>(holder - queue_.begin()) : std::nullopt;
}

std::string Forecaster::queue_basis(std::span<const Outlook> outlooks) const {
  int64_t running = 0;
  int64_t waiting = 0;
  for (const Job& job : queue_) {
    if (!job.finished())
      (job.pending() ? waiting : running) += static_cast<int64_t>(task_count(job.id));
  }
  const std::string lengths =
      twin_->lessons() > 0
          ? "run times learned from " + counted(static_cast<int64_t>(twin_->lessons()), "job")
          : "time limits alone, since there is no history";
  if (cluster_->policy.hides_jobs) {
    return fmt::format(
        "what the nodes show in use, and {}. Slurm hides other users' jobs "
        "(PrivateData), so any that wait ahead would make it later",
        lengths);
  }
  if (running + waiting == 0) {
    if (!twin_->has_unseen_jobs()) return "";
    return twin_->lessons() > 0
               ? "what the nodes show in use, and " + lengths
               : "unknown where nodes are busy, since the target shows neither jobs nor history";
  }
  return fmt::format("{} running and {} waiting, played forward with {}{}", counted(running, "job"),
                     waiting, lengths,
                     std::ranges::any_of(outlooks, &Outlook::extrapolated)
                         ? "; the far end of the queue is extrapolated"
                         : "");
}

std::string Forecaster::run_time_basis(const Job& job) {
  const auto estimate = twin_->estimate(job);
  const auto runs = static_cast<int64_t>(estimate->runs());
  switch (estimate->basis) {
    case Estimate::Basis::kLikeJobs:
      return fmt::format("{} of \"{}\"", counted(runs, "earlier run"), job.name);
    case Estimate::Basis::kHabits:
      return fmt::format("{}'s {}, since none is like this one", job.user,
                         counted(runs, "other job"));
    case Estimate::Basis::kSite: return fmt::format("{} of other users", counted(runs, "job"));
    case Estimate::Basis::kLimit:
      if (job.time_limit) return "the time limit alone, since there is no history";
      break;
    case Estimate::Basis::kNothing: break;
  }
  return "unknown, with neither history nor a time limit";
}

Range<Duration> from_now(const Range<Time>& range, Time now) {
  const auto ahead = [&](Time time) { return std::max(Duration(0), time - now); };
  return {ahead(range.p10), ahead(range.p50),
          range.p90 ? std::optional(ahead(*range.p90)) : std::nullopt};
}

std::string clock_words(Time time, Time now) {
  if (format_time(time, "%F") == format_time(now, "%F")) return format_time(time, "%R");
  return format_time(time, time - now < std::chrono::days(6) ? "%a %R" : "%F");
}

std::string range_words(const Range<Duration>& range) {
  if (range.p90 == Duration(0)) return "now";
  std::string middle = duration_words(rounded(range.p50));
  std::string low = duration_words(rounded(range.p10));
  if (!range.p90) return fmt::format("{} ({} or more)", middle, low);
  std::string high = duration_words(rounded(*range.p90));
  if (low == high) return middle;
  const std::string unit(cut(middle, ' ').second);
  if (cut(low, ' ').second == unit && cut(high, ' ').second == unit && !unit.contains(" ")) {
    low = cut(low, ' ').first;
    high = cut(high, ' ').first;
  }
  return fmt::format("{} ({}-{})", middle, low, high);
}

}  // namespace hetq
