#include "forecast/run_times.hpp"

#include <numeric>

namespace hetq {
namespace {

constexpr size_t kRunsKept = 100;
/// Until runs show otherwise, like jobs are taken to differ by this much, in natural logarithms.
constexpr double kUsualDeviation = 0.25;

struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) { *this = {count + 1, sum + value, squares + value * value}; }
  [[nodiscard]] double mean() const { return sum / count; }
  [[nodiscard]] double scatter() const { return std::max(0.0, squares - sum * mean()); }
};

float log_of(double seconds) { return static_cast<float>(std::log(std::max(0.5, seconds))); }

}  // namespace

void RunTimes::Pool::add(Run run) {
  if (runs_.size() == 2 * kRunsKept) runs_.erase(runs_.begin(), runs_.begin() + kRunsKept);
  runs_.push_back(run);
  spreads_ = {};
}

std::shared_ptr<const Spread> RunTimes::Pool::spread(bool to_completion, double doubt,
                                                     bool relative,
                                                     const std::shared_ptr<const Pace>& pace) {
  constexpr double kMostBlur = 0.35;
  if (std::exchange(spread_pace_, pace) != pace) spreads_ = {};
  auto& known = spreads_[to_completion ? 1 : 0];
  if (known) return known;
  Spread spread{.relative = relative};
  Moments moments;
  for (const Run& run : runs_) {
    if (to_completion && !run.completed) continue;
    const double slowdown = pace ? pace->on(run.model).value_or(1) : 1;
    moments.add(spread.logs.emplace_back(run.log - static_cast<float>(std::log(slowdown))));
  }
  if (spread.logs.empty()) return nullptr;
  std::ranges::sort(spread.logs);
  const double deviation =
      std::sqrt((kUsualDeviation * kUsualDeviation + moments.scatter()) / moments.count);
  spread.blur = std::min(kMostBlur, deviation * std::pow(moments.count, -0.3));
  spread.weight = moments.count / (moments.count + doubt);
  return known = std::make_shared<const Spread>(std::move(spread));
}

std::vector<RunTimes::Run> RunTimes::latest_study(const std::vector<Run>& runs) {
  for (auto last = runs.rbegin(); last != runs.rend() && last->submitted; ++last) {
    std::vector<Run> together;
    std::vector<const GpuModel*> models;
    for (const Run& run : runs) {
      if (!run.submitted || abs(*run.submitted - *last->submitted) > kStudySpan) continue;
      together.push_back(run);
      add_unique(models, run.model);
    }
    if (models.size() < together.size()) continue;
    std::erase_if(together, [](const Run& run) { return !run.completed || run.model == nullptr; });
    if (together.size() > 1) return together;
  }
  return {};
}

// A model counts as faster or slower than the most used one only where chance would hardly do that.
std::shared_ptr<const Pace> RunTimes::pace_from(const std::vector<Run>& runs) {
  constexpr double kClearErrors = 2.5;
  std::vector<std::pair<const GpuModel*, Moments>> models;
  for (const Run& run : runs) {
    if (!run.completed || run.model == nullptr) continue;
    auto known = std::ranges::find(models, run.model, [](auto& each) { return each.first; });
    (known != models.end() ? *known : models.emplace_back(run.model, Moments()))
        .second.add(run.log);
  }
  if (models.empty()) return nullptr;
  double scatter = kUsualDeviation * kUsualDeviation;
  double freedom = 1;
  for (const auto& [model, moments] : models) {
    scatter += moments.scatter();
    freedom += moments.count - 1;
  }
  const Moments usual =
      std::ranges::max(models, {}, [](auto& each) { return each.second.count; }).second;
  Pace pace;
  for (const auto& [model, moments] : models) {
    const double gap = moments.mean() - usual.mean();
    const double error = std::sqrt(scatter / freedom * (1 / moments.count + 1 / usual.count));
    pace.slowdowns.emplace_back(model, std::abs(gap) > kClearErrors * error ? std::exp(gap) : 1);
  }
  // The runs of a study did the same work, so one on each model is enough.
  const std::vector<Run> study = models.size() > 1 ? latest_study(runs) : std::vector<Run>();
  for (auto& [model, slowdown] : pace.slowdowns) {
    const auto run = std::ranges::find(study, model, &Run::model);
    if (run != study.end())
      slowdown = *pace.on(study.front().model) * std::exp(run->log - study.front().log);
  }
  return std::make_shared<const Pace>(std::move(pace));
}

void RunTimes::learn(const JobKind& kind, Duration length, const GpuModel* model, bool completed,
                     std::optional<Time> submitted) {
  ++lessons_;
  const auto listed = table_.pace_of(kind.name);
  const double seconds = seconds_in(length) / (listed ? listed->on(model).value_or(1) : 1);
  const Run run{log_of(seconds), model, completed, submitted};
  Person& person = people_[kind.user];
  Application& application = person.applications[{kind.name, kind.gpus}];
  application.learned_pace.reset();
  for (Pool* pool : {&application.all, &application.by_limit[kind.limit],
                     &person.by_limit[kind.limit], &person.habits.lengths, &site_.lengths}) {
    pool->add(run);
  }
  if (kind.limit >= kForever) return;
  for (Pool* pool : {&person.habits.shares, &site_.shares})
    pool->add({run.log - log_of(seconds_in(kind.limit)), model, completed});
}

void RunTimes::assume(const JobKind& kind, Pace pace) {
  Application& application = people_[kind.user].applications[{kind.name, kind.gpus}];
  pace.is_assumed = true;
  application.assumed_pace = std::make_shared<const Pace>(std::move(pace));
  application.estimates.clear();
}

std::shared_ptr<const Estimate> RunTimes::estimate(const JobKind& kind, bool to_completion) {
  using Basis = Estimate::Basis;
  Person& person = people_[kind.user];
  Application& application = person.applications[{kind.name, kind.gpus}];
  if (std::exchange(application.estimated_at, lessons_) != lessons_) application.estimates.clear();
  auto& known = application.estimates[{kind.limit, to_completion}];
  if (known) return known;
  const bool limited = kind.limit < kForever;
  Estimate estimate{
      limited ? Basis::kLimit : Basis::kNothing, {}, kind.limit, table_.pace_of(kind.name)};
  if (!estimate.pace && !application.learned_pace)
    application.learned_pace = pace_from(application.all.runs());
  auto learned = estimate.pace ? nullptr : *application.learned_pace;
  if (!estimate.pace && application.assumed_pace && (!learned || learned->slowdowns.size() < 2))
    learned = application.assumed_pace;
  if (learned) estimate.pace = learned;
  const auto add = [&](Basis basis, std::shared_ptr<const Spread> spread) {
    if (!spread) return;
    if (estimate.circles.empty()) estimate.basis = basis;
    estimate.circles.push_back(std::move(spread));
  };
  constexpr double kLittleDoubt = 0.2;
  constexpr double kDoubt = 2;
  if (const auto pool = application.by_limit.find(kind.limit); pool != application.by_limit.end())
    add(Basis::kLikeJobs, pool->second.spread(to_completion, kLittleDoubt, false, learned));
  if (estimate.circles.empty())
    add(Basis::kLikeJobs, application.all.spread(to_completion, kLittleDoubt, false, learned));
  if (const auto pool = person.by_limit.find(kind.limit); pool != person.by_limit.end())
    add(Basis::kHabits, pool->second.spread(to_completion, kDoubt, false));
  for (const auto& [basis, habits] :
       {std::pair(Basis::kHabits, &person.habits), {Basis::kSite, &site_}})
    add(basis, (limited ? habits->shares : habits->lengths).spread(to_completion, kDoubt, limited));
  return known = std::make_shared<const Estimate>(std::move(estimate));
}

}  // namespace hetq
