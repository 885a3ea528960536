#include "schedule/fair_turns.hpp"

#include "schedule/fair_share.hpp"
#include "schedule/model_choice.hpp"
#include "schedule/topology.hpp"

namespace hetq {
namespace {

/// How many of each user's lanes a pass looks at, and how many waiting jobs get a plan.
constexpr int kLanesPerUser = 100;
constexpr size_t kMostPlans = 16;
constexpr size_t kEffortPerVisit = 30;

class FairTurns final : public Discipline {
 public:
  using Discipline::Discipline;

  void gate_changed(JobKey key, const Entry& entry, bool open) override {
    const Terms& terms = *entry.terms;
    UserState& user = users_[terms.user];
    const auto found = user.lanes.try_emplace(lane_id(terms), Lane{entry.terms}).first;
    Lane& lane = found->second;
    if (!lane.jobs.empty()) user.order.erase({terms.nice, lane.jobs.begin()->first});
    if (open) {
      lane.jobs.emplace_hint(lane.jobs.end(), key, board().now);
    } else {
      lane.jobs.erase(key);
    }
    if (lane.jobs.empty()) {
      user.lanes.erase(found);
    } else {
      user.order.emplace(Turn(terms.nice, lane.jobs.begin()->first), &lane);
    }
  }

  void pass(Decisions& decisions, size_t most_starts) override;

  [[nodiscard]] Standing standing(JobKey key, const Terms& terms, Time now) const override {
    const UserState& user = users_.at(terms.user);
    const Lane& lane = user.lanes.at(lane_id(terms));
    const bool first = board().gates.find(lane.jobs.begin()->first)->terms->family == terms.family;
    return {lane.wait == Wait::kResources && !first ? Wait::kPriority : lane.wait,
            seconds_in(priority_of(user, lane, lane.jobs.at(key), now))};
  }

  void charge(const std::string& user, double amount, Time when) override {
    fair_share_.charge(user, amount, when, board().now);
  }

  [[nodiscard]] std::set<size_t> contended_nodes() const override {
    std::set<size_t> nodes;
    for (const auto& demand : contenders_) {
      for (const Demand::Option& option : demand->options) {
        for (const Berth& berth : option.berths) {
          berth.group->nodes.for_each(board().timeline.nodes_in_service(), [&](size_t node) {
            nodes.insert(node);
            return true;
          });
        }
      }
    }
    return nodes;
  }

  [[nodiscard]] Waiting first_waiting(const std::vector<size_t>& nodes,
                                      size_t most) const override {
    std::map<std::pair<Duration, JobKey>, const Lane*> order;
    for (const auto& [name, user] : users_) {
      int looks = 0;
      for (auto turn = user.order.begin(); turn != user.order.end() && looks++ < kLanesPerUser;
           ++turn) {
        const Lane& lane = *turn->second;
        const auto [key, queued] = *lane.jobs.begin();
        if ((lane.wait == Wait::kResources || lane.wait == Wait::kPriority) &&
            wants_gpus_on(*lane.terms->demand, nodes))
          order[{-priority_of(user, lane, queued, board().now), key}] = &lane;
      }
    }
    Waiting waiting;
    for (auto each = order.begin(); each != order.end() && waiting.size() < most; ++each)
      waiting.emplace_back(each->second->terms.get(), each->second->jobs.size());
    return waiting;
  }

 private:
  struct Lane {
    std::shared_ptr<const Terms> terms;  ///< Of any of its jobs.
    std::map<JobKey, Time> jobs;         ///< With the time since which each has been queued.
    Wait wait = Wait::kPriority;
    int checked_in = -1;  ///< The epoch for which the next three hold.
    bool placeable = false;
    int cpus = 0;
    int gpus = 0;
  };
  using LaneId = std::tuple<const Demand*, std::optional<Duration>, int, const Pace*>;
  using Turn = std::pair<int, JobKey>;  ///< The nice value and key of a lane's first job.
  struct UserState {
    std::map<LaneId, Lane> lanes;
    std::map<Turn, Lane*> order;
    Time last_served;
    int running = 0;
    int cpus = 0;
    int gpus = 0;
  };
  class Pass;

  static LaneId lane_id(const Terms& terms) {
    return {terms.demand.get(), terms.time_limit, terms.nice,
            terms.waits_for_faster || terms.limit_scales ? terms.pace.get() : nullptr};
  }

  void count(const Running& job, int times) override {
    UserState& user = users_[job.terms->user];
    user.running += times;
    user.cpus += times * job.allocation.cpus();
    user.gpus += times * job.allocation.gpus();
    fair_share_.change_rate(job.terms->user, times * rate_of(job.allocation, board().cluster),
                            board().now);
  }

  [[nodiscard]] Duration priority_of(const UserState& user, const Lane& lane, Time queued,
                                     Time now) const {
    return now - std::max(queued, user.last_served) + FairShare::kLongestPenalty -
           fair_share_.penalty(lane.terms->user, now) - Duration(lane.terms->nice);
  }

  FairShare fair_share_;
  std::map<std::string, UserState> users_;
  std::vector<std::shared_ptr<const Demand>> contenders_;
};

class FairTurns::Pass {
 public:
  Pass(FairTurns& turns, Decisions& decisions)
      : turns_(turns),
        board_(turns.board()),
        timeline_(board_.timeline),
        now_(board_.now),
        decisions_(decisions),
        choice_(board_) {
    for (auto& [name, user] : turns.users_) {
      if (!user.order.empty()) cursors_.push_back({&user, &board_.cluster.limit_for(name)});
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
      const std::pair rank(-turns_.priority_of(*cursor.user, *next->second, queued, now_), key);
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
    Ask ask = board_.ask_of(terms);
    timeline_.spend(kEffortPerVisit + cursors_.size());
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
    if (room && terms.waits_for_faster) room = room_on_soonest(*lane, ask);
    lane->wait = Wait::kPriority;
    if (room) return start(turn.second, std::move(*room), cursor);
    note_blocked(*lane, ask);
    cursor.blocked = true;
    --cursor.looks_left;
  }

  /// Narrows `ask` to the model that finishes the job soonest.
  std::optional<Allocation> room_on_soonest(const Lane& lane, Ask& ask) {
    const auto [model, wait] = choice_.choose(*lane.terms, lane.jobs.size());
    ask.only_model = model;
    if (!wait) return place(ask, timeline_, now_);
    decisions_.wake_by(now_ +
                       std::clamp(*wait / 4, Duration(1), Duration(std::chrono::minutes(10))));
    return std::nullopt;
  }

  /// What keeps the job waiting even if every other job ends.
  Wait obstacle(Lane& lane, const Ask& ask) const {
    if (board_.awaits_booking(ask)) return Wait::kReservation;
    if (lane.checked_in != board_.epoch) {
      const auto room = place(ask, timeline_, now_, true);
      lane.checked_in = board_.epoch;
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
      add_unique(turns_.contenders_, lane.terms->demand);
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
    turns_.start(key, std::move(room), decisions_);
  }

  FairTurns& turns_;
  Board& board_;
  Timeline& timeline_;
  const Time now_;
  Decisions& decisions_;
  ModelChoice choice_;
  std::vector<Cursor> cursors_;
  std::vector<Ask> blocked_;
  std::set<const Partition*> blocked_partitions_;
  size_t planned_ = 0;
};

void FairTurns::pass(Decisions& decisions, size_t most_starts) {
  contenders_.clear();
  Pass(*this, decisions).run(most_starts);
}

}  // namespace

std::unique_ptr<Discipline> fair_turns(Board& board) { return std::make_unique<FairTurns>(board); }

}  // namespace hetq
