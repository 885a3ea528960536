#include "schedule/scheduler.hpp"

#include "schedule/fair_turns.hpp"
#include "schedule/slurm_passes.hpp"

namespace hetq {

Scheduler::Scheduler(const Cluster& cluster, const Policy& policy, std::vector<NodeLayout> layouts,
                     Roster roster, Time now)
    : board_{.cluster = cluster,
             .policy = policy,
             .timeline = Timeline(cluster, std::move(layouts)),
             .gates = Gates(std::move(roster),
                            [this](JobKey key, const Entry& entry, bool open) {
                              gate_opened_ |= open;
                              discipline_->gate_changed(key, entry, open);
                            }),
             .now = now},
      discipline_(policy.by_turns ? fair_turns(board_) : slurm_passes(board_)) {}

void Scheduler::admit(JobKey key, const Entry& entry, Time now) {
  board_.now = now;
  discipline_->vacate(key);
  if (board_.policy.by_turns && gates().find(key) == nullptr) ++job_counts_[entry.terms->user];
}

void Scheduler::enqueue(JobKey key, const Entry& entry, Time now) {
  admit(key, entry, now);
  board_.gates.put(key, entry, false, now);
}

void Scheduler::adopt(JobKey key, const Entry& entry, Allocation allocation, Time started,
                      Time now) {
  admit(key, entry, now);
  discipline_->occupy(key, {entry.terms, std::move(allocation), started});
  board_.gates.put(key, entry, true, now);
}

void Scheduler::end(JobKey key, bool succeeded, Time now) {
  board_.now = now;
  discipline_->vacate(key);
  if (board_.policy.by_turns) --job_counts_[gates().find(key)->terms->user];
  board_.gates.end(key, succeeded, now);
}

void Scheduler::set_service(size_t node, Service service) {
  if (board_.timeline.set_service(node, std::move(service))) ++board_.epoch;
}

void Scheduler::set_bookings(std::vector<Booking> bookings) {
  ++board_.epoch;
  board_.bookings = std::move(bookings);
  board_.timeline.remove_all(Hold::Kind::kBooking);
  for (const Booking& each : board_.bookings) {
    for (const Share& share : each.shares)
      board_.timeline.add({Hold::Kind::kBooking, {}, each.name, each.from, each.until, share});
  }
}

void Scheduler::charge(const std::string& user, double amount, Time when, Time now) {
  board_.now = now;
  discipline_->charge(user, amount, when);
}

Decisions Scheduler::pass(Time now, size_t most_starts) {
  board_.now = now;
  board_.timeline.advance_to(now);
  board_.gates.advance_to(now);
  gate_opened_ = false;
  Decisions decisions;
  recomposer_.finish_moves(*discipline_);
  discipline_->pass(decisions, most_starts);
  recomposer_.plan(*discipline_, decisions);
  decisions.doomed = board_.gates.take_doomed();
  if (const auto change = gates().next_change()) decisions.wake_by(*change);
  for (const Booking& booking : board_.bookings) {
    const Time change = booking.from > now ? booking.from : booking.until;
    if (change > now) decisions.wake_by(change);
  }
  // A start can open the gate of a job that the pass has left behind.
  if (gate_opened_) decisions.wake = now;
  return decisions;
}

Standing Scheduler::standing(JobKey key, Time now) const {
  if (const Wait wait = gates().why(key); wait != Wait::kNone) return {wait};
  return discipline_->standing(key, *gates().find(key)->terms, now);
}

size_t Scheduler::jobs_of(const std::string& user) const {
  const auto found = job_counts_.find(user);
  return found != job_counts_.end() ? found->second : 0;
}

}  // namespace hetq
