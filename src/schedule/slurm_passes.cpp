#include "schedule/slurm_passes.hpp"

#include "schedule/multifactor.hpp"
#include "schedule/whole_nodes.hpp"

namespace hetq {
namespace {

/// A plan looks at every node, so the larger the cluster, the fewer jobs get one in each pass.
constexpr size_t kPlannedNodeLooks = 50'000;
constexpr size_t kLeastPlans = 8;
constexpr size_t kEffortPerLook = 4;

/// On each of its nodes.
int64_t least_gpus(const Demand& demand) {
  return demand.request.gpu_share ? 0 : demand.shape.gpus_per_node;
}

class SlurmPasses final : public Discipline {
 public:
  explicit SlurmPasses(Board& state)
      : Discipline(state),
        policy_(state.policy),
        priorities_(state.cluster, state.policy, state.now),
        quotas_(state.cluster),
        picker_(state.timeline),
        queues_(state.cluster.partitions.size()),
        origin_(state.now),
        last_backfill_(state.now),
        ranked_at_(state.now) {
    for (size_t i = 0; i < queues_.size(); ++i) {
      for (const size_t node : state.cluster.partitions[i].nodes) queues_[i].nodes.add(node);
    }
  }

  void gate_changed(JobKey key, const Entry& entry, bool open) override {
    const auto [found, is_new] = tickets_.try_emplace(entry.terms.get());
    Ticket& ticket = found->second;
    if (is_new) {
      ticket.terms = entry.terms;
      ticket.ask.emplace(board().ask_of(*entry.terms));
      ticket.quotas = entry.terms->quotas.get();
      ticket.reserved = !entry.terms->demand->request.reservation.empty();
      ticket.failure = &failures_[entry.terms->demand.get()];
      ++by_least_gpus_[least_gpus(*entry.terms->demand)];
      file(ticket);
    }
    if (open) {
      ticket.tasks.insert(ticket.tasks.end(), key);
      ask_for_pass(std::max(board().now, last_main_ + policy_.submit_delay));
    } else if (ticket.tasks.erase(key); ticket.tasks.empty()) {
      emptied_.push_back(entry.terms.get());
    }
  }

  void pass(Decisions& decisions, size_t /*most_starts*/) override {
    const Time now = board().now;
    const Duration interval = policy_.backfill ? policy_.backfill_interval : policy_.full_interval;
    if (!board().bookings.empty() && now >= next_booking_change_) note_bookings();
    sweep();
    rank_anew();
    if (main_due_ <= now) {
      main_pass(now >= last_full_ + policy_.full_interval, decisions);
    }
    if (changed_ && (now - origin_) % interval == Duration(0) && last_backfill_ != now) {
      changed_ = false;
      last_backfill_ = now;
      policy_.backfill ? backfill_pass(decisions) : main_pass(true, decisions);
    }
    sweep();
    if (tickets_.empty()) return;
    if (main_due_ != Time::max()) decisions.wake_by(main_due_);
    if (changed_) decisions.wake_by(now + interval - (now - origin_) % interval);
  }

  [[nodiscard]] Standing standing(JobKey /*key*/, const Terms& terms, Time /*now*/) const override {
    const Ticket& ticket = tickets_.at(&terms);
    Ask ask = board().ask_of(terms);
    Standing standing{Wait::kPartitionDown, ticket.priority};
    if (board().awaits_booking(ask)) return {Wait::kReservation, ticket.priority};
    for (const Demand::Option& option : terms.demand->options) {
      if (!option.partition->up) continue;
      ask.only_partition = option.partition;
      standing.quota = terms.quotas ? quotas_.bars(*terms.quotas, ask) : nullptr;
      standing.wait = standing.quota != nullptr ? Wait::kQuota : Wait::kPriority;
      if (standing.quota == nullptr) break;
    }
    return standing;
  }

  [[nodiscard]] Waiting first_waiting(const std::vector<size_t>& nodes,
                                      size_t most) const override {
    std::map<Rank, const Ticket*> order;
    for (const Queue& queue : queues_) {
      if (std::ranges::none_of(nodes, [&](size_t node) { return queue.nodes.has(node); })) continue;
      size_t found = 0;
      int looks = policy_.backfill_depth;
      for (auto each = queue.tickets.begin();
           each != queue.tickets.end() && found < most && looks-- > 0; ++each) {
        board().timeline.spend(kEffortPerLook);
        const Ticket& ticket = *each->second;
        if (wants_gpus_on(*ticket.terms->demand, nodes) && !is_barred(ticket, *ticket.ask))
          found += order.insert(*each).second ? 1U : 0U;
      }
    }
    Waiting waiting;
    for (auto each = order.begin(); each != order.end() && waiting.size() < most; ++each)
      add_unique(waiting, std::pair(each->second->terms.get(), each->second->tasks.size()));
    return waiting;
  }

  void room_has_grown() override { ask_for_pass(board().now); }

 private:
  /// The last time that a demand found no room. Room only shrinks within a pass.
  struct Failure {
    int64_t pass = 0;
    const Partition* partition = nullptr;
    const Pace* pace = nullptr;
    std::optional<Duration> limit;
  };
  /// A job, or the tasks of an array that may start.
  struct Ticket {
    std::shared_ptr<const Terms> terms;
    std::set<JobKey> tasks;
    double priority = 0;
    Failure* failure = nullptr;
    // What a pass reads of the terms, so that it touches little memory.
    std::optional<Ask> ask;
    const std::vector<Quota>* quotas = nullptr;
    bool reserved = false;
  };
  /// Lowest first: jobs with a reservation, then by tier, priority and submission.
  using Rank = std::tuple<int, double, JobKey, const Terms*>;
  struct Queue {
    std::map<Rank, Ticket*> tickets;
    NodeSet nodes;
  };
  struct Cursor {
    size_t partition = 0;
    std::map<Rank, Ticket*>::const_iterator next;
  };

  void count(const Running& job, int times) override {
    if (job.terms->quotas) quotas_.count(*job.terms->quotas, job.allocation, times);
    priorities_.count_cpus(*job.terms, times * job.allocation.cpus(), board().now);
    picker_.count_end(job.started + job.allocation.limit, times);
    ++events_since_ranked_;
    if (times < 0) ask_for_pass(board().now);
  }

  void ask_for_pass(Time when) {
    main_due_ = std::min(main_due_, when);
    changed_ = true;
  }

  void note_bookings() {
    ask_for_pass(board().now);
    next_booking_change_ = Time::max();
    for (const Booking& booking : board().bookings) {
      for (const Time change : {booking.from, booking.until}) {
        if (change > board().now) next_booking_change_ = std::min(next_booking_change_, change);
      }
    }
  }

  template <typename Visit>
  void for_each_place_in_line(const Ticket& ticket, Visit visit) {
    constexpr int kAboveEveryTier = 1 << 20;
    const Terms& terms = *ticket.terms;
    for (const Demand::Option& option : terms.demand->options) {
      const Partition& partition = *option.partition;
      if (!partition.up) continue;
      const int reserved = terms.demand->request.reservation.empty() ? 0 : kAboveEveryTier;
      visit(queues_[static_cast<size_t>(&partition - board().cluster.partitions.data())].tickets,
            Rank(-reserved - partition.tier,
                 -ticket.priority - priorities_.partition_part(partition), terms.family, &terms));
    }
  }

  void file(Ticket& ticket) {
    ticket.priority = ticket.terms->priority + priorities_.moving_part(*ticket.terms);
    for_each_place_in_line(ticket, [&](auto& line, const Rank& rank) {
      line.emplace_hint(line.end(), rank, &ticket);
    });
  }

  /// Tickets are taken out only between passes, which walk the queues.
  void sweep() {
    for (const Terms* terms : emptied_) {
      const auto found = tickets_.find(terms);
      if (found == tickets_.end() || !found->second.tasks.empty()) continue;
      for_each_place_in_line(found->second, [](auto& line, const Rank& rank) { line.erase(rank); });
      const auto count = by_least_gpus_.find(least_gpus(*terms->demand));
      if (--count->second == 0) by_least_gpus_.erase(count);
      tickets_.erase(found);
    }
    emptied_.clear();
  }

  /// A long queue is sorted again only once enough has happened to pay for that.
  void rank_anew() {
    constexpr size_t kSmall = 200;
    constexpr size_t kEffortPerTicket = 60;
    const size_t size = tickets_.size() + policy_.associations.size();
    if (!priorities_.moves() || board().now < ranked_at_ + policy_.weights.period ||
        size > kSmall + 2 * events_since_ranked_) {
      return;
    }
    ranked_at_ = board().now;
    events_since_ranked_ = 0;
    board().timeline.spend(kEffortPerTicket * size);
    priorities_.refresh(ranked_at_);
    for (Queue& queue : queues_) queue.tickets.clear();
    for (auto& [terms, ticket] : tickets_) file(ticket);
  }

  /// Calls `visit` for each job and partition, in order, until `depth` is used up. It returns
  /// whether to go on with that partition.
  template <typename Visit>
  void walk(const int& depth, Visit visit) {
    ++pass_;
    usable_ = board().timeline.nodes_in_service();
    cursors_.clear();
    for (size_t i = 0; i < queues_.size(); ++i) {
      if (!queues_[i].tickets.empty()) cursors_.push_back({i, queues_[i].tickets.begin()});
    }
    while (depth > 0 && !cursors_.empty()) {
      const auto cursor = std::ranges::min_element(
          cursors_, {}, [](const Cursor& each) -> const Rank& { return each.next->first; });
      Ticket& ticket = *cursor->next->second;
      Ask ask = *ticket.ask;
      if (ticket.reserved) ask.booking = board().ask_of(*ticket.terms).booking;
      ask.only_partition = &board().cluster.partitions[cursor->partition];
      board().timeline.spend(kEffortPerLook + cursors_.size());
      const bool goes_on =
          (ticket.reserved && board().awaits_booking(ask)) || visit(ticket, ask, cursor->partition);
      if (!goes_on || ++cursor->next == queues_[cursor->partition].tickets.end())
        cursors_.erase(cursor);
    }
  }

  template <typename Room>
  [[nodiscard]] bool is_barred(const Ticket& ticket, const Room& room) const {
    return ticket.quotas != nullptr && quotas_.bars(*ticket.quotas, room) != nullptr;
  }

  std::optional<Allocation> room_for(const Ticket& ticket, const Ask& ask) {
    Failure& last = *ticket.failure;
    if (last.pass == pass_ && last.partition == ask.only_partition && last.pace == ask.limit_pace &&
        (last.limit == ask.time_limit || (last.limit && ask.time_limit > last.limit))) {
      return std::nullopt;
    }
    std::optional<Allocation> room = picker_.room_now(ask, usable_);
    if (!room) last = {pass_, ask.only_partition, ask.limit_pace, ask.time_limit};
    return room;
  }

  /// Whether no node has as many GPUs free as the least that a waiting job wants.
  [[nodiscard]] bool is_full() const {
    return by_least_gpus_.empty() ||
           std::ranges::all_of(
               board().timeline.open_nodes(static_cast<int>(by_least_gpus_.begin()->first)),
               [](uint64_t word) { return word == 0; });
  }

  void main_pass(bool full, Decisions& decisions) {
    last_main_ = board().now;
    if (full) last_full_ = last_main_;
    main_due_ = Time::max();
    int depth = full ? INT_MAX : policy_.main_depth;
    walk(depth, [&](Ticket& ticket, const Ask& ask, size_t partition) {
      while (!ticket.tasks.empty() && depth-- > 0 && !is_barred(ticket, ask)) {
        std::optional<Allocation> room = room_for(ticket, ask);
        // A job that names its nodes, or has a reservation, holds up nobody else.
        if (!room && (ask.booking != nullptr || !ask.demand.request.nodelist.empty())) break;
        if (!room) {
          queues_[partition].nodes.remove_from(usable_);
          return false;
        }
        if (is_barred(ticket, *room)) break;
        start(*ticket.tasks.begin(), std::move(*room), decisions);
      }
      return true;
    });
  }

  void backfill_pass(Decisions& decisions) {
    blocked_.clear();
    planned_ = 0;
    std::map<std::string_view, int> tried;
    const size_t most_plans =
        std::max(kLeastPlans, kPlannedNodeLooks / board().cluster.nodes.size());
    if (is_full()) return;
    int depth = policy_.backfill_depth;
    walk(depth, [&](Ticket& ticket, const Ask& ask, size_t /*partition*/) {
      while (!ticket.tasks.empty() && depth > 0 && !is_barred(ticket, ask)) {
        if (policy_.depth_per_user > 0 && ++tried[ticket.terms->user] > policy_.depth_per_user)
          break;
        --depth;
        std::optional<Allocation> room = room_for(ticket, ask);
        while (room && plan_what_could_claim(*room)) room = room_for(ticket, ask);
        if (room && is_barred(ticket, *room)) break;
        if (room) {
          start(*ticket.tasks.begin(), std::move(*room), decisions);
          if (is_full()) depth = 0;
          continue;
        }
        const size_t plans =
            std::min({ticket.tasks.size(), static_cast<size_t>(policy_.array_plans),
                      most_plans - blocked_.size()});
        for (size_t i = 0; ask.booking == nullptr && i < plans; ++i) blocked_.push_back(ask);
        break;
      }
      return true;
    });
    changed_ |= depth <= 0 && !decisions.starts.empty();
    picker_.drop_plans();
  }

  /// Plans are made in order, but only as far as one could get in that room's way. Returns whether
  /// any was.
  bool plan_what_could_claim(const Allocation& room) {
    size_t rival = planned_;
    while (rival < blocked_.size() && !picker_.could_claim(blocked_[rival], room, policy_)) ++rival;
    if (rival == blocked_.size()) return false;
    for (; planned_ <= rival; ++planned_) picker_.plan(blocked_[planned_], policy_);
    return true;
  }

  const Policy& policy_;
  Multifactor priorities_;
  QuotaUse quotas_;
  NodePicker picker_;
  std::unordered_map<const Terms*, Ticket> tickets_;
  std::unordered_map<const Demand*, Failure> failures_;
  std::map<int64_t, size_t> by_least_gpus_;  ///< How many tickets there are.
  std::vector<Queue> queues_;                ///< By partition.
  std::vector<const Terms*> emptied_;

  Time main_due_ = Time::max();
  bool changed_ = false;  ///< Since the last backfill pass, which would else come out the same.
  Time last_main_;
  Time last_full_;
  const Time origin_;  ///< Backfill passes come at whole intervals from here.
  Time last_backfill_;
  Time next_booking_change_;
  Time ranked_at_;
  size_t events_since_ranked_ = 0;

  int64_t pass_ = 0;
  std::vector<uint64_t> usable_;
  std::vector<Cursor> cursors_;
  std::vector<Ask> blocked_;
  size_t planned_ = 0;
};

}  // namespace

std::unique_ptr<Discipline> slurm_passes(Board& board) {
  return std::make_unique<SlurmPasses>(board);
}

}  // namespace hetq
