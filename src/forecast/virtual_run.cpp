#include "forecast/virtual_run.hpp"

namespace hetq {
namespace {

constexpr int64_t kEffortPerJobEvent = 300;
constexpr int64_t kEffortPerPass = 40;
constexpr int64_t kEffortPerNode = 50;

}  // namespace

VirtualRun::VirtualRun(const Stage& stage, Time now, Roster roster, Starter starter, Ender ender,
                       Duration phase)
    : scheduler_(stage.cluster, stage.policy, {}, std::move(roster), now - phase),
      starter_(std::move(starter)),
      ender_(std::move(ender)),
      now_(now),
      wake_(now),
      effort_(kEffortPerNode * std::ssize(stage.cluster.nodes)) {
  if (!stage.bookings.empty()) scheduler_.set_bookings(stage.bookings);
  for (const auto& [node, service] : stage.outages) scheduler_.set_service(node, service);
  for (const auto& [user, amount] : stage.gpu_seconds) scheduler_.charge(user, amount, now, now);
}

void VirtualRun::submit(JobKey key, const Entry& entry, Time queued) {
  now_ = std::max(now_, queued);
  wake_ = now_;
  effort_ += kEffortPerJobEvent;
  scheduler_.enqueue(key, entry, scheduler_.board().policy.by_turns ? queued : now_);
}

void VirtualRun::adopt(JobKey key, const Entry& entry, Allocation held, Time started,
                       Duration length) {
  scheduler_.adopt(key, entry, std::move(held), started, now_);
  plan_end(key, started, length);
}

void VirtualRun::plan_end(JobKey key, Time started, Duration length) {
  effort_ += kEffortPerJobEvent;
  if (length < kForever / 2) endings_.emplace(std::max(now_, started + length), key);
}

bool VirtualRun::step(Time limit) {
  const Time next = std::min(wake_, endings_.empty() ? Time::max() : endings_.top().first);
  if (next >= limit) return false;
  now_ = next;
  for (; !endings_.empty() && endings_.top().first <= now_; endings_.pop()) {
    effort_ += kEffortPerJobEvent;
    scheduler_.end(endings_.top().second, true, now_);
    if (ender_) ender_(endings_.top().second);
  }
  effort_ += kEffortPerPass;
  const Decisions decisions = scheduler_.pass(now_, SIZE_MAX);
  wake_ = decisions.wake.value_or(Time::max());
  for (const Start& start : decisions.starts)
    plan_end(start.job, now_, starter_(start.job, start.allocation));
  return true;
}

}  // namespace hetq
