#include "forecast/sampling.hpp"

#include <future>

#include "forecast/backlog.hpp"

namespace hetq {
namespace {

constexpr Time kNever = Time::max();
/// A sample is played in full up to this much work, or a few times that of setting it up.
constexpr int64_t kEffortPerSample = 18'000'000;
constexpr int64_t kEffortPerSetUp = 2;
constexpr int kMostArrivals = 2000;
/// What is learned may be off for all jobs alike. This is the deviation of that, in logarithms.
constexpr double kCommonError = 0.1;

struct Outcome {
  Time start = kNever;
  Time finish;
  double slowdown = 1;
  Duration limit{0};
  size_t unstarted = 0;
};

struct Sample {
  std::vector<Outcome> outcomes;  ///< By watch.
  int64_t effort = 0;
  bool cut_short = false;
  Time reached;
};

/// 1/2, 1/4, 3/4, 1/8 and so on: any first few are spread evenly.
double even_share(uint64_t index) {
  double share = 0;
  for (double part = 0.5; index > 0; index /= 2, part /= 2) share += index % 2 == 1 ? part : 0;
  return share;
}

class Player {
 public:
  Player(const Stage& stage, const Scene& scene, const std::vector<Watch>& watches)
      : stage_(stage), scene_(scene), watches_(watches), watch_of_(scene.actors.size(), SIZE_MAX) {
    for (const Actor& actor : scene.actors) keys_.push_back(actor.key);
    for (size_t i = 0; i < watches.size(); ++i)
      std::fill_n(&watch_of_[watches[i].first], watches[i].count, i);
  }

  [[nodiscard]] Sample play(uint64_t number) const {
    Play play{*this, number, std::exp(kCommonError * bell_quantile(even_share(number + 2)))};
    return play.run();
  }

  [[nodiscard]] bool watches_arrays() const {
    return std::ranges::any_of(watches_, [](const Watch& watch) { return watch.count > 1; });
  }

 private:
  struct Play {
    const Player& player;
    const uint64_t number;
    const double common_factor;
    const Scene& scene = player.scene_;
    Sample sample{std::vector<Outcome>(player.watches_.size())};
    size_t awaited = 0;
    size_t waiting = 0;
    std::vector<bool> has_begun = std::vector<bool>(scene.actors.size());
    std::vector<const Actor*> arrived{};
    VirtualRun clock{player.stage_,
                     scene.now,
                     scene.roster(),
                     [this](JobKey key, const Allocation& room) { return begin(key, room); },
                     {},
                     phase()};

    [[nodiscard]] Duration phase() const {
      const auto seconds = static_cast<size_t>(player.stage_.policy.backfill_interval.count());
      return Duration(Random(number, UINT32_MAX).below(seconds));
    }

    Sample run() {
      for (size_t i = 0; i < scene.actors.size(); ++i) {
        const Actor& actor = scene.actors[i];
        const size_t watch = player.watch_of_[i];
        if (actor.held) {
          clock.adopt(actor.key, actor.entry, *actor.held, actor.since,
                      run_from(actor.since, i, slowdown(actor, *actor.held), actor.held->limit));
          continue;
        }
        clock.submit(actor.key, actor.entry, std::min(actor.since, scene.now));
        ++waiting;
        if (watch == SIZE_MAX) continue;
        ++sample.outcomes[watch].unstarted;
        awaited += !actor.entry.held && actor.entry.terms->demand ? 1 : 0;
      }
      play_out();
      if (sample.cut_short) extrapolate();
      sample.effort = clock.effort();
      sample.reached = clock.now();
      return std::move(sample);
    }

    /// People hold back when the queue grows, so newcomers do too. A busy spell is as likely as not
    /// to last as long again as it has.
    void play_out() {
      const size_t crowded = waiting + waiting / 2 + 20;
      const int64_t most_effort = std::max(kEffortPerSample, kEffortPerSetUp * clock.effort());
      Random random(number, 0);
      const double spell = seconds_in(scene.arrivals_seen_for) * (1 / random.uniform() - 1);
      double seconds = 0;
      for (int count = 0; awaited > 0 && !sample.cut_short; ++count) {
        const bool more = !scene.newcomers.empty() && count < kMostArrivals && seconds < spell;
        seconds -= more ? std::log(random.uniform()) / scene.arrivals_per_second : 0;
        const Time arrival = more ? scene.now + scaled(Duration(1), seconds) : kNever;
        while (awaited > 0 && !sample.cut_short && clock.step(arrival)) {
          sample.cut_short = awaited > 0 && clock.effort() > most_effort;
        }
        if (!more) return;
        const Actor& like = scene.newcomers[random.below(scene.newcomers.size())];
        arrived.push_back(&like);
        if (waiting >= crowded) continue;
        Terms terms = *like.entry.terms;
        terms.family = player.keys_.back() + std::ssize(arrived);
        terms.accrues_from = arrival;
        ++waiting;
        const JobKey key = terms.family;
        clock.submit(key, {std::make_shared<const Terms>(std::move(terms))}, arrival);
      }
    }

    /// Jobs that something other than the queue holds up get no start.
    void extrapolate() {
      const Scheduler& scheduler = clock.scheduler();
      std::vector<std::pair<double, size_t>> order;
      for (size_t i = 0; i < scene.actors.size(); ++i) {
        if (scene.actors[i].held || has_begun[i]) continue;
        const Standing standing = scheduler.standing(scene.actors[i].key, clock.now());
        if (standing.wait == Wait::kPriority || standing.wait == Wait::kResources)
          order.emplace_back(-standing.priority, i);
      }
      std::ranges::sort(order);
      Backlog backlog(player.stage_.cluster, scheduler.timeline());
      for (auto next = order.begin(); next != order.end() && awaited > 0; ++next) {
        const Actor& actor = scene.actors[next->second];
        const Ask ask = scheduler.board().ask_of(*actor.entry.terms);
        const auto turn = backlog.next_turn(ask.demand);
        if (!turn || turn->start > scene.now + kForever / 2) continue;
        const auto& pace = actor.estimate->pace;
        backlog.take(*turn, run_from(turn->start, next->second,
                                     pace ? pace->on(turn->berth->model).value_or(1) : 1,
                                     ask.limit_on(*turn->option, *turn->berth)));
      }
    }

    Duration begin(JobKey key, const Allocation& room) {
      --waiting;
      if (key <= player.keys_.back()) {
        const auto index =
            static_cast<size_t>(std::ranges::lower_bound(player.keys_, key) - player.keys_.begin());
        return run_from(clock.now(), index, slowdown(scene.actors[index], room), room.limit);
      }
      const auto index = static_cast<size_t>(number_of(key) - number_of(player.keys_.back()) - 1);
      Random random(number, ~index);
      return arrived[index]->estimate->draw(random, slowdown(*arrived[index], room) * common_factor,
                                            room.limit);
    }

    [[nodiscard]] double slowdown(const Actor& actor, const Allocation& room) const {
      return slowdown_of(room, actor.estimate->pace.get(), player.stage_.cluster);
    }

    /// Draws that actor's run time, and notes it if the actor is watched.
    Duration run_from(Time started, size_t index, double slowdown, Duration limit) {
      const Actor& actor = scene.actors[index];
      const size_t watch = player.watch_of_[index];
      has_begun[index] = true;
      Random random(number, static_cast<uint64_t>(number_of(actor.key)));
      const Duration length =
          scaled(actor.estimate->draw(random, slowdown * common_factor, limit,
                                      actor.held ? scene.now - started : Duration(-1)),
                 actor.stands_for);
      if (watch == SIZE_MAX) return length;
      Outcome& outcome = sample.outcomes[watch];
      outcome = {std::min(outcome.start, started),
                 std::max(outcome.finish, length < kForever / 2 ? started + length : kNever),
                 slowdown, limit, outcome.unstarted - (actor.held ? 0 : 1)};
      awaited -= actor.held ? 0 : 1;
      return length;
    }
  };

  const Stage& stage_;
  const Scene& scene_;
  const std::vector<Watch>& watches_;
  std::vector<size_t> watch_of_;
  std::vector<JobKey> keys_;
};

template <typename T>
std::optional<Range<T>> range_of(std::vector<T>& values, T never) {
  std::ranges::sort(values);
  const auto at = [&](double share) {
    const double place = share * static_cast<double>(values.size() - 1);
    const T low = values[static_cast<size_t>(place)];
    const T high = values[static_cast<size_t>(std::ceil(place))];
    return high >= never ? never : T(low + scaled(high - low, place - std::floor(place)));
  };
  if (at(0.5) >= never) return std::nullopt;
  return Range<T>{at(0.1), at(0.5), at(0.9) < never ? std::optional(at(0.9)) : std::nullopt};
}

/// A few samples miss the tails, so the fewer they are, the wider the least range.
void widen(std::optional<Range<Time>>& range, Time now, size_t samples) {
  constexpr double kMarginOfOne = 0.4;
  if (!range || range->p10 == range->p90 || range->p50 <= now) return;
  const Duration margin =
      scaled(range->p50 - now, kMarginOfOne / std::sqrt(static_cast<double>(samples)));
  range->p10 = std::min(range->p10, range->p50 - margin);
  if (range->p90) range->p90 = std::max(*range->p90, range->p50 + margin);
}

/// A lone job's own run time is cheap to draw, so it is drawn more often than the queue is played.
void add_finish(Outlook& outlook, const Actor& actor, const std::vector<const Outcome*>& outcomes,
                Time now, size_t draws) {
  std::vector<Duration> lengths;
  std::vector<Time> finishes;
  Random random(0, 0);
  for (size_t i = 0; i < std::max(draws, outcomes.size()); ++i) {
    const Outcome& outcome = *outcomes[i % outcomes.size()];
    const bool starts = outcome.start != kNever;
    const Duration elapsed = actor.held ? now - actor.since : Duration(-1);
    const Duration length =
        starts ? actor.estimate->draw(random, outcome.slowdown, outcome.limit, elapsed) : kForever;
    if (starts) lengths.push_back(length);
    finishes.push_back(length < kForever / 2 ? outcome.start + length : kNever);
  }
  outlook.finish = range_of(finishes, kNever);
  if (!lengths.empty() && !actor.held) outlook.length = range_of(lengths, kForever / 2);
}

/// Two at a time, whatever the machine: the count of samples must not depend on it.
std::vector<Sample> draw_samples(const Player& player, Time now, Sampling sampling) {
  std::vector<Sample> samples;
  const auto extend_to = [&](size_t count) {
    const size_t first = samples.size();
    samples.resize(count);
    const auto play_every_other = [&](size_t from) {
      for (size_t i = from; i < count; i += 2) samples[i] = player.play(i);
    };
    auto other = std::async(
        count > first + 1 ? std::launch::async | std::launch::deferred : std::launch::deferred,
        play_every_other, first + 1);
    play_every_other(first);
    other.get();
  };
  extend_to(static_cast<size_t>(std::min(2, sampling.most_samples)));
  // What happens at once does not depend on any draw.
  const auto at_once = [&](const Outcome& outcome) {
    return outcome.start <= now && outcome.unstarted == 0;
  };
  if (!player.watches_arrays() && std::ranges::all_of(samples.front().outcomes, at_once))
    return samples;
  const int64_t pairs = sampling.effort / (samples.front().effort + samples.back().effort);
  const auto count = static_cast<size_t>(std::min<int64_t>(2 * pairs, sampling.most_samples));
  if (count > samples.size()) extend_to(count);
  return samples;
}

}  // namespace

Roster Scene::roster() const {
  return [this](JobKey family) {
    std::vector<Member> members;
    for (auto actor = std::ranges::lower_bound(actors, family, {}, &Actor::key);
         actor != actors.end() && actor->entry.terms->family == family; ++actor) {
      members.push_back(
          {actor->entry.task, actor->held ? Phase::kRunning : Phase::kWaiting, actor->since});
    }
    return members;
  };
}

std::vector<Outlook> sample_outlooks(const Stage& stage, const Scene& scene,
                                     const std::vector<Watch>& watches, Sampling sampling) {
  constexpr size_t kDrawsInAll = 400'000;
  if (watches.empty()) return {};
  const std::vector<Sample> samples =
      draw_samples(Player(stage, scene, watches), scene.now, sampling);
  const size_t draws = std::clamp<size_t>(kDrawsInAll / watches.size(), 8,
                                          8 * static_cast<size_t>(sampling.most_samples));
  std::vector<Outlook> outlooks(watches.size());
  for (size_t i = 0; i < watches.size(); ++i) {
    Outlook& outlook = outlooks[i];
    std::vector<const Outcome*> outcomes;
    std::vector<Time> starts;
    std::vector<Time> finishes;
    for (const Sample& sample : samples) {
      const Outcome& outcome = *outcomes.emplace_back(&sample.outcomes[i]);
      starts.push_back(outcome.start);
      finishes.push_back(outcome.unstarted > 0 ? kNever : outcome.finish);
      outlook.extrapolated |= sample.cut_short && outcome.start > sample.reached;
    }
    outlook.start = range_of(starts, kNever);
    outlook.finish = range_of(finishes, kNever);
    const size_t trust =
        outlook.extrapolated ? std::min<size_t>(samples.size(), 2) : samples.size();
    widen(outlook.start, scene.now, trust);
    widen(outlook.finish, scene.now, trust);
    if (watches[i].count == 1)
      add_finish(outlook, scene.actors[watches[i].first], outcomes, scene.now, draws);
    if (outlook.extrapolated) widen(outlook.finish, scene.now, trust);
  }
  return outlooks;
}

}  // namespace hetq
