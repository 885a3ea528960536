#include "schedule/scheduler.hpp"

#include "schedule/topology.hpp"

namespace hetq {
namespace {

/// How many of each user's lanes a pass looks at, and how many waiting jobs get a plan.
constexpr int kLanesPerUser = 100;
constexpr size_t kMostPlans = 16;

}  // namespace

class Scheduler::Pass {
 public:
  Pass(Scheduler& scheduler, Decisions& decisions)
      : scheduler_(scheduler),
        timeline_(scheduler.timeline_),
        now_(scheduler.now_),
        decisions_(decisions) {
    for (auto& [name, user] : scheduler.users_) {
      if (!user.order.empty()) cursors_.push_back({&user, &scheduler.cluster_.limit_for(name)});
    }
  }

  void run(size_t most_starts) {
    while (decisions_.starts.size() < most_starts) {
      Cursor* const next = highest();
      if (next == nullptr) break;
      visit(*next);
    }
    if (planned_ > 0) timeline_.remove_all(Hold::Kind::kPlan);
  }

 private:
  /// How far the pass has come in one user's jobs.
  struct Cursor {
    UserState* user = nullptr;
    const UserLimit* limit = nullptr;
    Turn after{INT_MIN, JobKey{}};
    int looks_left = kLanesPerUser;
    bool blocked = false;
    Wait limited = Wait::kNone;  ///< The limit that an earlier job has met.
  };

  Cursor* highest() {
    Cursor* best = nullptr;
    std::pair<Duration, JobKey> best_rank;
    for (Cursor& cursor : cursors_) {
      const auto next = cursor.user->order.upper_bound(cursor.after);
      if (next == cursor.user->order.end() || cursor.looks_left == 0) continue;
      if (cursors_.size() == 1) return &cursor;
      const auto [key, queued] = *next->second->jobs.begin();
      const std::pair rank(-scheduler_.priority_of(*cursor.user, *next->second, queued, now_), key);
      if (best != nullptr && rank >= best_rank) continue;
      best = &cursor;
      best_rank = rank;
    }
    return best;
  }

  void visit(Cursor& cursor) {
    const auto [turn, lane] = *cursor.user->order.upper_bound(cursor.after);
    cursor.after = turn;
    const Terms& terms = *lane->terms;
    const Ask ask{*terms.demand, terms.time_limit,
                  scheduler_.find_booking(terms.demand->request.reservation)};
    lane->wait = obstacle(*lane, ask);
    if (lane->wait == Wait::kNone) lane->wait = over_limit(*lane, cursor);
    if (lane->wait != Wait::kNone) {
      --cursor.looks_left;
      return;
    }
    std::optional<Allocation> room = place(ask, timeline_, now_);
    // Plans are made only once there is a job that could spoil one.
    if (room && planned_ < std::min(blocked_.size(), kMostPlans)) {
      for (; planned_ < std::min(blocked_.size(), kMostPlans); ++planned_) plan(blocked_[planned_]);
      room = place(ask, timeline_, now_);
    }
    lane->wait = Wait::kPriority;
    if (room) return start(turn.second, std::move(*room), cursor);
    note_blocked(*lane, ask);
    cursor.blocked = true;
    --cursor.looks_left;
  }

  /// What keeps the job waiting even if every other job ends.
  Wait obstacle(Lane& lane, const Ask& ask) const {
    const bool booked =
        ask.booking != nullptr && ask.booking->from <= now_ && now_ < ask.booking->until;
    if (!ask.demand.request.reservation.empty() && !booked) return Wait::kReservation;
    if (lane.checked_in != scheduler_.epoch_) {
      const auto room = place(ask, timeline_, now_, true);
      lane.checked_in = scheduler_.epoch_;
      lane.placeable = room.has_value();
      lane.cpus = room ? room->cpus() : 0;
      lane.gpus = room ? room->gpus() : 0;
    }
    if (lane.placeable) return Wait::kNone;
    const auto up = [](const Demand::Option& option) { return option.partition->up; };
    return std::ranges::any_of(ask.demand.options, up) ? Wait::kOutOfService : Wait::kPartitionDown;
  }

  /// A user's later jobs wait behind one that has met a limit, or they could keep it out for ever.
  static Wait over_limit(const Lane& lane, Cursor& cursor) {
    const UserState& user = *cursor.user;
    const UserLimit& limit = *cursor.limit;
    if (user.running >= limit.running.value_or(INT_MAX)) return Wait::kUserJobLimit;
    if (cursor.limited == Wait::kUserCpuLimit ||
        user.cpus + lane.cpus > limit.cpus.value_or(INT_MAX))
      return cursor.limited = Wait::kUserCpuLimit;
    if (lane.gpus == 0) return Wait::kNone;
    if (cursor.limited == Wait::kUserGpuLimit ||
        user.gpus + lane.gpus > limit.gpus.value_or(INT_MAX))
      return cursor.limited = Wait::kUserGpuLimit;
    return Wait::kNone;
  }

  void note_blocked(Lane& lane, const Ask& ask) {
    for (const Demand::Option& option : ask.demand.options) {
      if (!blocked_partitions_.insert(option.partition).second) continue;
      lane.wait = Wait::kResources;
      for (const Demand::Option& each : ask.demand.options) {
        for (const Place place : each.places) scheduler_.contended_.insert(place.node);
      }
    }
    blocked_.push_back(ask);
  }

  void plan(const Ask& ask) {
    auto found = earliest_place(ask, timeline_, now_);
    if (!found) return;
    auto& [start, room] = *found;
    const auto frees_it = [due = start](const Hold& hold) {
      return hold.kind == Hold::Kind::kRunning && hold.until == due;
    };
    const bool uncertain =
        start > now_ + kForever / 2 && std::ranges::any_of(room.shares, [&](const Share& share) {
          return std::ranges::any_of(timeline_.holds(share.node), frees_it);
        });
    for (Share& share : room.shares) {
      Hold hold{Hold::Kind::kPlan, {}, ask.demand.request.reservation, start, start + room.limit,
                std::move(share)};
      if (uncertain) hold_from_now(hold);
      timeline_.add(std::move(hold));
    }
  }

  /// A plan that waits for a job with no time limit may fall due at any moment. So whatever it
  /// needs besides that job's share is kept free from now on.
  void hold_from_now(Hold& plan) const {
    for (const Hold& other : timeline_.holds(plan.share.node)) {
      const bool awaited = other.kind == Hold::Kind::kRunning &&
                           other.until > now_ + kForever / 2 && other.until <= plan.from;
      if (!awaited) continue;
      plan.share.cpus = std::max(0, plan.share.cpus - other.share.cpus);
      plan.share.memory = std::max(Bytes(), plan.share.memory - other.share.memory);
    }
    plan.from = now_;
  }

  void start(JobKey key, Allocation room, const Cursor& cursor) {
    for (Share& share : room.shares) share.cpu_ids = nearest_cpus(timeline_, share);
    if (!cursor.blocked) cursor.user->last_served = now_;
    scheduler_.occupy(key, *scheduler_.gates_.find(key)->terms, room, now_);
    scheduler_.gates_.start(key, now_);
    decisions_.starts.push_back({key, std::move(room)});
  }

  Scheduler& scheduler_;
  Timeline& timeline_;
  const Time now_;
  Decisions& decisions_;
  std::vector<Cursor> cursors_;
  std::vector<Ask> blocked_;
  std::set<const Partition*> blocked_partitions_;
  size_t planned_ = 0;
};

Scheduler::Scheduler(const Cluster& cluster, std::vector<NodeLayout> layouts, Roster roster)
    : cluster_(cluster),
      timeline_(cluster, std::move(layouts)),
      gates_(std::move(roster), [this](JobKey key, const Entry& entry, bool open) {
        gate_changed(key, entry, open);
      }) {}

void Scheduler::enqueue(JobKey key, const Entry& entry, Time now) {
  now_ = now;
  vacate(key);
  if (gates_.find(key) == nullptr) ++users_[entry.terms->user].jobs;
  gates_.put(key, entry, false, now);
}

void Scheduler::adopt(JobKey key, const Entry& entry, Allocation allocation, Time started,
                      Time now) {
  now_ = now;
  vacate(key);
  if (gates_.find(key) == nullptr) ++users_[entry.terms->user].jobs;
  occupy(key, *entry.terms, std::move(allocation), started);
  gates_.put(key, entry, true, now);
}

void Scheduler::end(JobKey key, bool succeeded, Time now) {
  now_ = now;
  vacate(key);
  --users_[gates_.find(key)->terms->user].jobs;
  gates_.end(key, succeeded, now);
}

void Scheduler::set_service(size_t node, Service service) {
  if (timeline_.set_service(node, std::move(service))) ++epoch_;
}

void Scheduler::set_bookings(std::vector<Booking> bookings) {
  ++epoch_;
  bookings_ = std::move(bookings);
  timeline_.remove_all(Hold::Kind::kBooking);
  for (const Booking& booking : bookings_) {
    for (const Share& share : booking.shares)
      timeline_.add({Hold::Kind::kBooking, {}, booking.name, booking.from, booking.until, share});
  }
}

Decisions Scheduler::pass(Time now, size_t most_starts) {
  now_ = now;
  timeline_.advance_to(now);
  gates_.advance_to(now);
  contended_.clear();
  gate_opened_ = false;
  Decisions decisions;
  Pass(*this, decisions).run(most_starts);
  decisions.doomed = gates_.take_doomed();
  decisions.wake = gates_.next_change();
  for (const Booking& booking : bookings_) {
    const Time change = booking.from > now ? booking.from : booking.until;
    if (change > now) decisions.wake = std::min(decisions.wake.value_or(change), change);
  }
  // A start can open the gate of a job that the pass has left behind.
  if (gate_opened_) decisions.wake = now;
  return decisions;
}

Wait Scheduler::why(JobKey key) const {
  if (const Wait wait = gates_.why(key); wait != Wait::kNone) return wait;
  const Terms& terms = *gates_.find(key)->terms;
  const Lane& lane = users_.at(terms.user).lanes.at(lane_id(terms));
  const bool first = gates_.find(lane.jobs.begin()->first)->terms->family == terms.family;
  return lane.wait == Wait::kResources && !first ? Wait::kPriority : lane.wait;
}

Duration Scheduler::priority(JobKey key, Time now) const {
  if (gates_.why(key) != Wait::kNone) return {};
  const Terms& terms = *gates_.find(key)->terms;
  const UserState& user = users_.at(terms.user);
  const Lane& lane = user.lanes.at(lane_id(terms));
  return priority_of(user, lane, lane.jobs.at(key), now);
}

Duration Scheduler::priority_of(const UserState& user, const Lane& lane, Time queued,
                                Time now) const {
  return now - std::max(queued, user.last_served) + FairShare::kLongestPenalty -
         fair_share_.penalty(lane.terms->user, now) - Duration(lane.terms->nice);
}

const Booking* Scheduler::find_booking(std::string_view name) const {
  const auto found = std::ranges::find(bookings_, name, &Booking::name);
  return found != bookings_.end() ? &*found : nullptr;
}

size_t Scheduler::jobs_of(const std::string& user) const {
  const auto found = users_.find(user);
  return found != users_.end() ? found->second.jobs : 0;
}

Scheduler::LaneId Scheduler::lane_id(const Terms& terms) {
  return {terms.demand.get(), terms.time_limit, terms.nice};
}

void Scheduler::gate_changed(JobKey key, const Entry& entry, bool open) {
  const Terms& terms = *entry.terms;
  UserState& user = users_[terms.user];
  const auto found = user.lanes.try_emplace(lane_id(terms), Lane{entry.terms}).first;
  Lane& lane = found->second;
  if (!lane.jobs.empty()) user.order.erase({terms.nice, lane.jobs.begin()->first});
  if (open) {
    lane.jobs.emplace_hint(lane.jobs.end(), key, now_);
  } else {
    lane.jobs.erase(key);
  }
  gate_opened_ |= open;

  if (lane.jobs.empty()) {
    user.lanes.erase(found);
  } else {
    user.order.emplace(Turn(terms.nice, lane.jobs.begin()->first), &lane);
  }
}

void Scheduler::occupy(JobKey key, const Terms& terms, Allocation allocation, Time started) {
  for (const Share& share : allocation.shares) {
    timeline_.add({Hold::Kind::kRunning, key, terms.demand ? terms.demand->request.reservation : "",
                   started, started + allocation.limit, share});
  }
  UserState& user = users_[terms.user];
  ++user.running;
  user.cpus += allocation.cpus();
  user.gpus += allocation.gpus();
  const double rate = rate_of(allocation);
  fair_share_.change_rate(terms.user, rate, now_);
  running_[key] = {terms.user, std::move(allocation), rate};
}

double Scheduler::rate_of(const Allocation& allocation) const {
  double gpus = 0;
  for (const Share& share : allocation.shares) {
    const Hardware& hardware = timeline_.hardware(share.node);
    for (const int gpu : share.gpus) {
      const double size = hardware.gpus[hardware.set_of(gpu)].model->least_memory().in_gib();
      gpus += share.vram == Bytes() || size == 0 ? 1 : share.vram.in_gib() / size;
    }
  }
  return FairShare::rate_of(gpus, allocation.cpus());
}

void Scheduler::charge(const std::string& user, const Allocation& held, Time from, Time until,
                       Time now) {
  fair_share_.charge(user, rate_of(held) * static_cast<double>((until - from).count()), until, now);
}

void Scheduler::vacate(JobKey key) {
  const auto job = running_.extract(key);
  if (job.empty()) return;
  const auto& [name, allocation, rate] = job.mapped();
  for (const Share& share : allocation.shares) timeline_.remove(share.node, key);
  UserState& user = users_[name];
  --user.running;
  user.cpus -= allocation.cpus();
  user.gpus -= allocation.gpus();
  fair_share_.change_rate(name, -rate, now_);
}

}  // namespace hetq
