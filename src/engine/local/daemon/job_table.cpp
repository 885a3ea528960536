#include "engine/local/daemon/job_table.hpp"

#include "slurmtext/control_text.hpp"

namespace hetq {

Result<JobRecord> JobTable::get(JobKey key) {
  for (const auto* jobs : {&changed_, &running_}) {
    if (const auto found = jobs->find(key); found != jobs->end()) return found->second;
  }
  return store_.job(key);
}

void JobTable::put(JobRecord job) {
  if (job.running()) {
    running_[job.key] = job;
  } else {
    running_.erase(job.key);
  }
  const JobKey key = job.key;
  changed_.insert_or_assign(key, std::move(job));
}

Status JobTable::flush() {
  if (changed_.empty()) return {};
  HETQ_TRY(store_.save(changed_, earlier_runs_));
  changed_.clear();
  earlier_runs_.clear();
  return {};
}

Result<std::shared_ptr<const Spec>> JobTable::spec(SpecId id) {
  constexpr size_t kMostKept = 64;
  if (const auto found = specs_.find(id); found != specs_.end()) return found->second;
  if (specs_.size() == kMostKept) specs_.clear();
  auto spec = std::make_shared<const Spec>(HETQ_TRY(store_.spec(id)));
  return specs_[id] = std::move(spec);
}

Result<const std::vector<int>*> JobTable::tasks_of(Family family) {
  if (tasks_.first != family.first) {
    std::vector<int> tasks = HETQ_TRY(store_.tasks_of(family));
    tasks_ = {family.first, std::move(tasks)};
  }
  return &tasks_.second;
}

Result<std::vector<JobKey>> JobTable::keys_of(const JobId& id) {
  const JobKey key{id.number()};
  const std::optional<Family> family = HETQ_TRY(store_.family_of(key));
  const bool plain = to_integer(id.text()).has_value();
  std::vector<JobKey> keys;
  if (!family) return keys;
  // Any other number within an array is the raw id of the task before it.
  if (key != family->first) return plain ? std::vector{key + -1} : keys;
  for (int i = 0; plain && i < family->size; ++i) keys.push_back(key + i);
  const auto wanted = parse_array(cut(id.text(), '_').second);
  if (!wanted) return keys;
  const std::vector<int>& tasks = *HETQ_TRY(tasks_of(*family));
  for (const int task : wanted->tasks) {
    const auto found = std::ranges::lower_bound(tasks, task);
    if (found != tasks.end() && *found == task) keys.push_back(key + (found - tasks.begin()));
  }
  return keys;
}

std::vector<Member> JobTable::roster(JobKey family) {
  std::vector<Member> members;
  const auto add = [&](const JobRecord& stored) {
    const auto changed = changed_.find(stored.key);
    const JobRecord& job = changed != changed_.end() ? changed->second : stored;
    Phase phase = job.outcome.state == JobState::kCompleted ? Phase::kSucceeded : Phase::kFailed;
    if (!job.finished()) phase = job.running() ? Phase::kRunning : Phase::kWaiting;
    members.push_back(
        {job.task, phase, job.run.started.value_or(job.outcome.ended.value_or(Time()))});
  };
  const auto found = store_.family_of(family);
  if (found && *found && store_.visit(**found, add)) return members;
  return {Member()};
}

}  // namespace hetq
