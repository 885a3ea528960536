#include "schedule/dependencies.hpp"

namespace hetq {

void DependencyTracker::Tally::count(const Member& member, int times) {
  if (member.phase == Phase::kWaiting) waiting += times;
  if (member.phase <= Phase::kRunning) unfinished += times;
  if (member.phase == Phase::kFailed) failed += times;
  if (member.phase != Phase::kWaiting) last_start = std::max(last_start, member.since);
}

/// Where an array has no task that corresponds, Slurm waits for all of it.
int DependencyTracker::task_meant(const Dependency& item, const Entry& dependent) const {
  const bool corresponds = item.kind == Dependency::Kind::kAfterCorr &&
                           families_.at(item.job).members.contains(dependent.task);
  return corresponds ? dependent.task : item.task;
}

void DependencyTracker::watch(JobKey key, const Entry& dependent) {
  for (const Dependency& item : dependent.terms->after.items) {
    const auto [entry, is_new] = families_.try_emplace(item.job);
    for (const Member& member : is_new ? roster_(item.job) : std::vector<Member>()) {
      entry->second.members[member.task] = member;
      entry->second.tally.count(member, 1);
    }
    watches_.emplace(item.job, task_meant(item, dependent), key);
  }
}

void DependencyTracker::unwatch(JobKey key, const Entry& dependent) {
  const std::vector<Dependency>& items = dependent.terms->after.items;
  for (const Dependency& item : items) watches_.erase({item.job, task_meant(item, dependent), key});
  for (const Dependency& item : items) {
    const auto other = watches_.lower_bound({item.job, kNoTask, JobKey{}});
    if (other == watches_.end() || std::get<0>(*other) != item.job) families_.erase(item.job);
  }
}

std::vector<JobKey> DependencyTracker::note(JobKey family, const Member& member) {
  const auto entry = families_.find(family);
  if (entry == families_.end()) return {};
  Tally& tally = entry->second.tally;
  const auto outline = [&] {
    return std::tuple(tally.waiting == 0, tally.unfinished == 0, tally.failed == 0);
  };
  const auto before = outline();
  const auto [known, is_new] = entry->second.members.try_emplace(member.task, member);
  if (!is_new) tally.count(known->second, -1);
  const bool goes_on = known->second.phase != Phase::kWaiting && member.phase != Phase::kWaiting;
  known->second = {member.task, member.phase, goes_on ? known->second.since : member.since};
  tally.count(known->second, 1);
  std::vector<JobKey> dependents;
  const auto collect = [&](int task) {
    for (auto watch = watches_.lower_bound({family, task, JobKey{}});
         watch != watches_.end() && *watch < Watch(family, task + 1, JobKey{}); ++watch) {
      dependents.push_back(std::get<2>(*watch));
    }
  };
  if (member.task != kNoTask) collect(member.task);
  if (outline() != before) collect(kNoTask);
  return dependents;
}

DependencyTracker::Verdict DependencyTracker::judge_one(const Dependency& item,
                                                        const Entry& dependent, Time now) const {
  const Family& family = families_.at(item.job);
  Tally tally = family.tally;
  const int task = task_meant(item, dependent);
  if (const auto one = family.members.find(task); one != family.members.end()) {
    tally = {};
    tally.count(one->second, 1);
  }
  const Wait until_ended = tally.unfinished > 0 ? Wait::kDependency : Wait::kNone;
  switch (item.kind) {
    case Dependency::Kind::kAfter:
      if (tally.waiting > 0) return {Wait::kDependency};
      if (item.delay == Duration(0) || tally.last_start + item.delay <= now) return {};
      return {Wait::kDependency, tally.last_start + item.delay};
    case Dependency::Kind::kAfterAny: return {until_ended};
    case Dependency::Kind::kAfterNotOk:
      return {tally.unfinished == 0 && tally.failed == 0 ? Wait::kDoomed : until_ended};
    default: return {tally.failed > 0 ? Wait::kDoomed : until_ended};
  }
}

DependencyTracker::Verdict DependencyTracker::judge(const Entry& dependent, bool singleton_met,
                                                    Time now) const {
  const Dependencies& after = dependent.terms->after;
  std::optional<Wait> wait;
  std::optional<Time> recheck;
  // The three verdicts are declared from best to worst.
  const auto weigh = [&](Wait one) {
    wait = after.any ? std::min(wait.value_or(one), one) : std::max(wait.value_or(one), one);
  };
  if (after.singleton) weigh(singleton_met ? Wait::kNone : Wait::kDependency);
  for (const Dependency& item : after.items) {
    const Verdict one = judge_one(item, dependent, now);
    weigh(one.wait);
    if (one.recheck) recheck = std::min(recheck.value_or(*one.recheck), *one.recheck);
  }
  return {wait.value_or(Wait::kNone), recheck};
}

}  // namespace hetq
