#include "forecast/twin.hpp"

#include "forecast/occupants.hpp"
#include "slurmtext/control_text.hpp"

namespace hetq {
namespace {

constexpr size_t kLeastForArrivals = 30;
constexpr size_t kMostForArrivals = 1000;

/// How many actors each of so many arrays may have.
size_t actors_for_each(size_t arrays) {
  constexpr size_t kInAll = 100'000;
  constexpr size_t kLeast = 100;
  return std::max(kLeast, kInAll / std::max<size_t>(1, arrays));
}

/// How many tasks each actor stands for, and how many actors that makes.
std::pair<size_t, size_t> thinned(size_t tasks, size_t most) {
  const size_t stride = (tasks + most - 1) / most;
  return {stride, (tasks + stride - 1) / stride};
}

int throttle_in(const JobId& id) {
  const std::string_view most = cut(cut(id.text(), '%').second, ']').first;
  return static_cast<int>(std::clamp<int64_t>(to_integer(most).value_or(0), 0, INT_MAX));
}

/// Whether the job waits under a rule that the twin does not have, and would start too soon there.
bool has_unmodelled_reason(const Job& job, const Terms& terms, const Policy& policy) {
  const auto says = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words,
                               [&](std::string_view word) { return job.reason.contains(word); });
  };
  if (!job.pending() || policy.by_turns || job.reason == "Priority" || job.reason == "Resources")
    return false;
  return says({"Licenses", "Invalid", "NotAllowed", "Minutes", "Billing", "BurstBuffer"}) ||
         (!terms.quotas && says({"QOS", "Assoc", "Max"}));
}

bool shares_nodes(const Demand& one, const Demand& other, const Timeline& timeline) {
  bool shares = false;
  for (const Demand::Option& option : one.options) {
    for (const Berth& berth : option.berths) {
      berth.group->nodes.for_each(timeline.nodes_in_service(), [&](size_t node) {
        shares |= can_use(other, node);
        return !shares;
      });
    }
  }
  return shares;
}

}  // namespace

Twin::Twin(const Cluster& cluster, std::span<const Job> queue, std::span<const Job> history,
           SpeedTable speeds, Time now, std::span<const Job> askers)
    : queue_(queue),
      casting_(cluster, {history, queue, askers}, now),
      run_times_(std::move(speeds)),
      scene_{now},
      watches_(queue.size(), {0, 0}) {
  learn(history);
  cast_queue();
  expect_newcomers(history);
}

void Twin::learn(std::span<const Job> history) {
  std::vector<const Job*> ended;
  for (const Job& job : history) {
    if (job.started && job.ended && job.ended <= scene_.now) ended.push_back(&job);
  }
  std::ranges::stable_sort(ended, {}, &Job::ended);
  Stage& stage = casting_.stage();
  for (const Job* job : ended) {
    const Duration length = *job->ended - *job->started;
    run_times_.learn(casting_.kind_of(*job), length, casting_.model_of(*job),
                     job->state == "COMPLETED", job->submitted);
    if (!stage.policy.by_turns) continue;
    const double amount = FairShare::rate_of(job->gpus, job->cpus) * seconds_in(length);
    stage.gpu_seconds[job->user] +=
        FadingUse{amount, 0, *job->ended}.at(scene_.now, FairShare::kHalfLife);
  }
  lessons_ = ended.size();
}

void Twin::cast_queue() {
  // An array's tasks get consecutive keys.
  std::vector<std::tuple<int64_t, bool, size_t>> order;
  for (size_t i = 0; i < queue_.size(); ++i) {
    const Job& job = queue_[i];
    if (job.finished()) continue;
    order.emplace_back(job.id.number(), job.pending(), i);
    if (job.dependency.contains("singleton")) singletons_.emplace(job.user, job.name);
  }
  std::ranges::sort(order);
  const size_t most = actors_for_each(static_cast<size_t>(
      std::ranges::count_if(queue_, [](const Job& job) { return job.id.text().ends_with(']'); })));
  int64_t keys = 0;
  for (const auto& [number, pending, index] : order) {
    families_.try_emplace(number, JobKey{keys + 1});
    keys += static_cast<int64_t>(thinned(task_count(queue_[index].id), most).second);
  }
  scene_.actors.reserve(static_cast<size_t>(keys) + 100);
  Occupants occupants(casting_, scene_.now);
  std::vector<double> all_offsets;
  for (const auto& [number, pending, index] : order) {
    const Job& job = queue_[index];
    auto estimate = run_times_.estimate(casting_.kind_of(job));
    const bool matters = pending || !job.request->reservation.empty();
    Terms terms =
        terms_of(job, families_[number], matters ? casting_.demand_of(job) : nullptr, *estimate);
    if (pending && terms.demand && job.priority > 0) {
      const double offset = static_cast<double>(*job.priority) - casting_.priority_of(terms);
      terms.priority += offset;
      offsets_[terms.association].push_back(all_offsets.emplace_back(offset));
    }
    watches_[index] = add_actors(job, std::move(terms), std::move(estimate), most);
    if (pending) continue;
    Actor& actor = scene_.actors.back();
    actor.since = std::min(job.started.value_or(scene_.now), scene_.now);
    actor.held = occupants.seat(job);
    if (job.state == "COMPLETING") actor.held->limit = scene_.now - actor.since;
  }
  std::ranges::sort(all_offsets);
  const PriorityWeights& weights = casting_.stage().policy.weights;
  const bool weighted =
      weights.age + weights.fair_share + weights.size + weights.qos + weights.partition > 0;
  if (!weighted) offsets_.clear();
  if (!all_offsets.empty())
    usual_offset_ = weighted ? all_offsets[all_offsets.size() / 2] : all_offsets.front() - 1;
  add_unseen(occupants.unexplained(casting_.stage().policy.hides_jobs));
}

void Twin::add_unseen(std::vector<Share> shares) {
  const Stage& stage = casting_.stage();
  has_unseen_jobs_ = !shares.empty();
  if (shares.empty()) return;
  const auto partitions = stage.cluster.partitions_by_node();
  const auto learned = run_times_.estimate({});
  for (Share& share : shares) {
    Duration limit{0};
    for (const Partition* partition : partitions[share.node])
      limit = std::max(limit, partition->max_time);
    if (limit == Duration(0) || (!stage.policy.hides_jobs && lessons_ == 0)) limit = kForever;
    const JobKey key{std::ssize(scene_.actors) + 1};
    scene_.actors.push_back({key, Entry{std::make_shared<const Terms>(Terms{key})},
                             lessons_ > 0 ? learned : run_times_.estimate({.limit = limit}),
                             scene_.now, Allocation{nullptr, limit, {std::move(share)}}});
  }
}

/// Later jobs take the gaps that backfill offers, and with fair share they overtake.
void Twin::expect_newcomers(std::span<const Job> history) {
  const Time now = scene_.now;
  std::vector<const Job*> recent;
  for (const std::span<const Job> jobs : {history, queue_}) {
    for (const Job& job : jobs) {
      const bool counted_once = jobs.data() == history.data() ? job.ended <= now : !job.finished();
      // An array is one submission, however many tasks it has.
      if (counted_once && job.submitted > now - std::chrono::days(1) && job.submitted <= now &&
          !job.id.text().contains("_") && job.request->reservation.empty()) {
        recent.push_back(&job);
      }
    }
  }
  if (recent.size() < kLeastForArrivals || lessons_ < kLeastForArrivals) return;
  std::ranges::stable_sort(recent, std::greater<>(), &Job::submitted);
  scene_.arrivals_seen_for = now - *recent.back()->submitted;
  recent.resize(std::min(recent.size(), kMostForArrivals));
  for (const Job* job : recent) {
    auto demand = casting_.demand_of(*job);
    auto estimate = run_times_.estimate(casting_.kind_of(*job));
    if (!demand) continue;
    Terms terms = casting_.terms_of(*job, {}, std::move(demand));
    terms.priority += priority_offset(terms);
    scene_.newcomers.push_back(
        {{}, Entry{std::make_shared<const Terms>(std::move(terms))}, std::move(estimate)});
  }
  scene_.arrivals_per_second = static_cast<double>(scene_.newcomers.size()) /
                               seconds_in(now - *recent.back()->submitted + Duration(1));
}

double Twin::priority_offset(const Terms& terms) const {
  const auto own = offsets_.find(terms.association);
  return own != offsets_.end() ? own->second.back() : usual_offset_;
}

Dependencies Twin::dependencies_of(const Job& job) const {
  Dependencies after = parse_dependencies(job.dependency).value_or(Dependencies());
  // A job that has left the queue has met its part, or this one would be held.
  const size_t met = std::erase_if(after.items, [&](const Dependency& item) {
    return !families_.contains(number_of(item.job));
  });
  if (met > 0 && after.any && job.reason != "Dependency") return {};
  for (Dependency& item : after.items) item.job = families_.at(number_of(item.job));
  return after;
}

Terms Twin::terms_of(const Job& job, JobKey family, std::shared_ptr<const Demand> demand,
                     const Estimate& estimate) {
  Terms terms = casting_.terms_of(job, family, std::move(demand));
  terms.throttle = throttle_in(job.id);
  if (job.eligible > scene_.now) terms.begin = job.eligible;
  if (!job.dependency.empty() && job.pending()) {
    terms.after = dependencies_of(job);
    terms.accrues_from = scene_.now;
  }
  if (!singletons_.empty() && singletons_.contains({job.user, job.name})) terms.name = job.name;
  if (casting_.stage().policy.by_turns)
    add_expectations(terms, estimate, terms.demand && wants_soonest(*terms.demand));
  return terms;
}

Watch Twin::add_actors(const Job& job, Terms terms, std::shared_ptr<const Estimate> estimate,
                       size_t most) {
  const size_t first = scene_.actors.size();
  const bool is_stuck = job.held() || has_unmodelled_reason(job, terms, casting_.stage().policy);
  Actor actor{{},
              {std::make_shared<const Terms>(std::move(terms)), kNoTask, is_stuck},
              std::move(estimate),
              job.submitted.value_or(scene_.now)};
  std::vector<int> tasks = tasks_in(job.id);
  if (tasks.empty()) tasks = {kNoTask};
  const auto [stride, count] = thinned(tasks.size(), most);
  actor.stands_for = static_cast<int>(stride);
  for (size_t i = 0; i < count; ++i) {
    actor.key = JobKey{std::ssize(scene_.actors) + 1};
    actor.entry.task = tasks[i * stride];
    scene_.actors.push_back(actor);
  }
  return {first, count};
}

std::shared_ptr<const Estimate> Twin::estimate(const Job& job) {
  return run_times_.estimate(casting_.kind_of(job), true);
}

std::vector<Outlook> Twin::outlooks(const std::vector<size_t>& jobs, Sampling sampling) const {
  std::vector<Watch> watches;
  for (const size_t job : jobs) watches.push_back(watches_[job]);
  return sample_outlooks(casting_.stage(), scene_, watches, sampling);
}

// Proposals on different models hardly meet, so they share the samples. Where their owner has a
// limit, or takes turns, they would meet there, and each is played by itself.
std::vector<Outlook> Twin::try_new(const std::vector<Proposal>& proposals) {
  const size_t before = scene_.actors.size();
  std::vector<Outlook> outlooks;
  std::vector<Watch> watches;
  std::set<const GpuModel*> models;
  for (const Proposal& each : proposals) models.insert(each.demand->options.front().model);
  const bool distinct = models.size() == proposals.size() && !models.contains(nullptr);
  for (const Proposal& each : proposals) {
    auto expected = estimate(each.job);
    Terms terms = terms_of(each.job, JobKey{std::ssize(scene_.actors) + 1}, each.demand, *expected);
    terms.priority += priority_offset(terms);
    const bool alone = terms.quotas || casting_.stage().policy.by_turns || !distinct;
    watches.push_back(add_actors(each.job, std::move(terms), std::move(expected),
                                 actors_for_each(4 * proposals.size())));
    if (!alone && &each != &proposals.back()) continue;
    Sampling sampling;
    sampling.effort = sampling.effort * std::ssize(watches) / std::ssize(proposals);
    std::ranges::move(sample_outlooks(casting_.stage(), scene_, watches, sampling),
                      std::back_inserter(outlooks));
    watches.clear();
    scene_.actors.resize(before);
  }
  return outlooks;
}

Outlook Twin::try_change(size_t job, const Job& changed, Sampling sampling) {
  const Watch watch = watches_[job];
  const std::span<Actor> actors(&scene_.actors[watch.first], watch.count);
  const std::vector<Actor> kept(actors.begin(), actors.end());
  const Terms& old = *actors.front().entry.terms;
  // Its time limit says nothing new about how long it runs.
  const Estimate& expected = *actors.front().estimate;
  Terms terms = terms_of(changed, old.family, casting_.demand_of(changed), expected);
  const bool ranked = old.demand && queue_[job].priority > 0;
  terms.priority =
      ranked ? old.priority + old.nice - terms.nice : terms.priority + priority_offset(terms);
  const auto shared = std::make_shared<const Terms>(std::move(terms));
  for (Actor& actor : actors)
    actor.entry = {
        shared, actor.entry.task,
        changed.held() || has_unmodelled_reason(changed, *shared, casting_.stage().policy)};
  const Outlook outlook = sample_outlooks(casting_.stage(), scene_, {watch}, sampling).front();
  std::ranges::copy(kept, actors.begin());
  return outlook;
}

std::optional<Quota> Twin::impossible_quota(const Proposal& proposal) {
  const Terms terms = casting_.terms_of(proposal.job, {}, proposal.demand);
  const Quota* quota = nullptr;
  for (const Demand::Option& option : proposal.demand->options) {
    const Ask ask{.demand = *terms.demand,
                  .time_limit = terms.time_limit,
                  .only_partition = option.partition};
    quota = terms.quotas ? QuotaUse(casting_.stage().cluster).bars(*terms.quotas, ask) : nullptr;
    if (quota == nullptr) return std::nullopt;
  }
  return quota != nullptr ? std::optional(*quota) : std::nullopt;
}

Obstacles Twin::obstacles(size_t job) {
  const Actor& subject = scene_.actors[watches_[job].first];
  const Terms& terms = *subject.entry.terms;
  Obstacles found{terms.demand != nullptr};
  const Stage& stage = casting_.stage();
  found.unmodelled = has_unmodelled_reason(queue_[job], terms, stage.policy);
  if (!found.placeable) return found;
  VirtualRun state(stage, scene_.now, scene_.roster(), {});
  for (const Actor& actor : scene_.actors) {
    actor.held ? state.adopt(actor.key, actor.entry, *actor.held, actor.since, kForever)
               : state.submit(actor.key, actor.entry, std::min(actor.since, scene_.now));
  }
  const Scheduler& scheduler = state.scheduler();
  const Standing own = scheduler.standing(subject.key, scene_.now);
  Ask ask = scheduler.board().ask_of(terms);
  found.placeable = place(ask, scheduler.timeline(), scene_.now, true) || ask.booking != nullptr;
  found.has_room = place({ask.demand, Duration(1)}, scheduler.timeline(), scene_.now).has_value();
  if (own.quota != nullptr) {
    found.quota = *own.quota;
    ask.only_partition = own.quota->partition;
    // A cap that the job exceeds by itself matters more than one that others have used up.
    for (const Quota& quota : *terms.quotas) {
      if (quota.partition == ask.only_partition && least_amount(*quota.cap, ask) > quota.cap->most)
        found.quota = quota;
    }
    found.quota_amount = least_amount(*found.quota->cap, ask);
  }
  const auto on_its_nodes = [&](const Share& share) { return can_use(*terms.demand, share.node); };
  const Duration limit = limit_in(*terms.demand->options.front().partition, terms.time_limit);
  for (const Booking& booking : stage.bookings) {
    if (booking.name != terms.demand->request.reservation && booking.from < scene_.now + limit &&
        std::ranges::any_of(booking.shares, on_its_nodes)) {
      found.bookings.push_back(&booking);
    }
  }
  std::map<const Demand*, bool> rivals;
  for (size_t other = 0; other < queue_.size(); ++other) {
    if (other == job || watches_[other].count == 0) continue;
    const Actor& actor = scene_.actors[watches_[other].first];
    if (actor.held && std::ranges::any_of(actor.held->shares, on_its_nodes))
      found.holders.push_back(other);
    const auto& quotas = actor.entry.terms->quotas;
    if (actor.held && found.quota && quotas &&
        std::ranges::find(*quotas, found.quota->counter, &Quota::counter) != quotas->end()) {
      found.quota_users.push_back(other);
    }
    if (actor.held || scheduler.gates().why(actor.key) != Wait::kNone) continue;
    const Standing theirs = scheduler.standing(actor.key, scene_.now);
    const Demand* demand = actor.entry.terms->demand.get();
    const auto [rival, is_new] = rivals.try_emplace(demand);
    if (is_new) rival->second = shares_nodes(*demand, *terms.demand, scheduler.timeline());
    if (rival->second && theirs.quota == nullptr &&
        std::pair(-theirs.priority, actor.key) < std::pair(-own.priority, subject.key)) {
      found.ahead.push_back(other);
    }
  }
  return found;
}

}  // namespace hetq
