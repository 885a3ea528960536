#include "schedule/gates.hpp"

namespace hetq {
namespace {

bool is_named(const Terms& terms) { return !terms.name.empty() || terms.after.singleton; }

}  // namespace

void Gates::put(JobKey key, const Entry& entry, bool running, Time now) {
  const Entry* const known = find(key);
  const auto old_terms = known != nullptr ? known->terms : nullptr;
  if (known != nullptr) remove(key);
  const Terms& terms = *entry.terms;
  if (is_named(terms)) ++names_[{terms.user, terms.name, terms.family}];
  jobs_.emplace(key, Gated{entry, running ? Wait::kNone : Wait::kHeld, running});
  if (running && entry.task != kNoTask) ++throttles_[terms.family].through;
  if (!running) set_waiting(key, entry, true);
  judge(key, now);
  announce(entry, running ? Phase::kRunning : Phase::kWaiting, now);
  if (old_terms) free_singleton(*old_terms, now);
}

void Gates::start(JobKey key, Time now) {
  Gated& job = jobs_.at(key);
  listener_(key, job.entry, false);
  job.running = true;
  set_waiting(key, job.entry, false);
  announce(job.entry, Phase::kRunning, now);
}

void Gates::end(JobKey key, bool succeeded, Time now) {
  const Entry entry = jobs_.at(key).entry;
  remove(key);
  refill(entry.terms->family);
  announce(entry, succeeded ? Phase::kSucceeded : Phase::kFailed, now);
  free_singleton(*entry.terms, now);
}

void Gates::advance_to(Time now) {
  while (!alarms_.empty() && alarms_.begin()->first <= now)
    judge(alarms_.extract(alarms_.begin()).value().second, now);
}

const Entry* Gates::find(JobKey key) const {
  const auto job = jobs_.find(key);
  return job != jobs_.end() ? &job->second.entry : nullptr;
}

bool Gates::has_family(JobKey family) const {
  const auto job = jobs_.lower_bound(family);
  return job != jobs_.end() && job->second.entry.terms->family == family;
}

std::optional<Time> Gates::next_change() const {
  return alarms_.empty() ? std::nullopt : std::optional(alarms_.begin()->first);
}

std::vector<JobKey> Gates::take_doomed() {
  std::erase_if(doomed_,
                [&](JobKey key) { return find(key) == nullptr || why(key) != Wait::kDoomed; });
  return std::exchange(doomed_, {});
}

void Gates::set_waiting(JobKey key, const Entry& entry, bool waiting) {
  waiting ? tracker_.watch(key, entry) : tracker_.unwatch(key, entry);
  const auto& demand = entry.terms->demand;
  if (demand && demand->shape.gpus_per_node > 0) gpu_jobs_waiting_ += waiting ? 1 : -1;
}

void Gates::remove(JobKey key) {
  Gated& job = jobs_.at(key);
  const Terms& terms = *job.entry.terms;
  close(key, job);
  if (!job.running) set_waiting(key, job.entry, false);
  if (terms.begin) alarms_.erase({*terms.begin, key});
  if (is_named(terms)) {
    const auto name = names_.find({terms.user, terms.name, terms.family});
    if (--name->second == 0) names_.erase(name);
  }
  jobs_.erase(key);
}

void Gates::close(JobKey key, Gated& job) {
  if (job.wait == Wait::kNone && !job.running) listener_(key, job.entry, false);
  if (job.entry.task == kNoTask) return;
  Throttle& throttle = throttles_[job.entry.terms->family];
  if (job.wait == Wait::kNone) --throttle.through;
  throttle.parked.erase(key);
}

void Gates::judge(JobKey key, Time now) {
  const auto found = jobs_.find(key);
  if (found == jobs_.end() || found->second.running) return;
  Gated& job = found->second;
  const Terms& terms = *job.entry.terms;
  auto [wait, recheck] =
      tracker_.judge(job.entry, terms.after.singleton && is_first_of_name(terms), now);
  if (wait == Wait::kNone && terms.begin > now) {
    wait = Wait::kBeginTime;
    recheck = terms.begin;
  }
  if (!terms.demand) wait = Wait::kBadConstraints;
  if (job.entry.held) wait = Wait::kHeld;
  if (recheck) alarms_.emplace(*recheck, key);
  if (wait == job.wait) return;
  close(key, job);
  job.wait = wait;
  if (wait == Wait::kDoomed && terms.cancel_if_doomed) doomed_.push_back(key);
  if (wait == Wait::kNone && job.entry.task == kNoTask) return listener_(key, job.entry, true);
  if (wait == Wait::kNone) {
    job.wait = Wait::kArrayLimit;
    throttles_[terms.family].parked.insert(key);
  }
  refill(terms.family);
}

void Gates::refill(JobKey family) {
  const auto found = throttles_.find(family);
  if (found == throttles_.end()) return;
  for (Throttle& throttle = found->second; !throttle.parked.empty(); ++throttle.through) {
    const JobKey key = *throttle.parked.begin();
    Gated& job = jobs_.at(key);
    const int most = job.entry.terms->throttle;
    if (most > 0 && throttle.through >= most) return;
    throttle.parked.erase(key);
    job.wait = Wait::kNone;
    listener_(key, job.entry, true);
  }
  if (found->second.through == 0) throttles_.erase(found);
}

void Gates::announce(const Entry& entry, Phase phase, Time now) {
  for (const JobKey dependent : tracker_.note(entry.terms->family, {entry.task, phase, now}))
    judge(dependent, now);
}

bool Gates::is_first_of_name(const Terms& terms) const {
  return std::get<2>(names_.lower_bound({terms.user, terms.name, JobKey{}})->first) == terms.family;
}

void Gates::free_singleton(const Terms& ended, Time now) {
  if (names_.empty()) return;
  const auto first = names_.lower_bound({ended.user, ended.name, JobKey{}});
  if (first == names_.end()) return;
  const auto& [user, name, family] = first->first;
  if (user != ended.user || name != ended.name || family <= ended.family) return;
  for (auto job = jobs_.lower_bound(family);
       job != jobs_.end() && job->second.entry.terms->family == family &&
       job->second.entry.terms->after.singleton;
       ++job) {
    judge(job->first, now);
  }
}

}  // namespace hetq
