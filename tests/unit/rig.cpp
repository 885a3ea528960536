#include "rig.hpp"

#include "model/identify.hpp"
#include "site/site_file.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

Cluster cluster_of(const std::string& site) {
  Cluster cluster = must(parse_site("version = 1\n" + site, "rig.toml"));
  identify_hardware(cluster);
  cluster.slurm_places = false;
  cluster.policy.by_turns = true;
  return cluster;
}

}  // namespace

Rig::Rig(const std::string& site, std::vector<NodeLayout> layouts)
    : cluster(cluster_of(site)),
      scheduler(cluster, cluster.policy, std::move(layouts), [this](JobKey family) {
        std::vector<Member> members;
        for (JobKey key = family;
             number_of(key) <= std::ssize(jobs) && job(key).entry.terms->family == family;
             key = key + 1)
          members.push_back({job(key).entry.task, job(key).phase, job(key).started.value_or(now)});
        return members;
      }) {}

JobKey Rig::submit(const std::string& flags, Duration length, const std::string& user,
                   bool succeeds) {
  const auto words = split(flags, ' ');
  const Settings settings = settings_of({words.begin(), words.end()});
  const Request request = must(read_request(settings, {}));
  const Control control = must(read_control(settings));
  auto& demand = demands_[join(request_flags(request), " ")];
  if (!demand) {
    const Query asked = must(make_query(request, cluster));
    demand =
        std::make_shared<const Demand>(make_demand(asked, match(asked, cluster).routes, cluster));
  }
  const std::string array = value_of(settings, "array");
  const ArrayTasks tasks = array.empty() ? ArrayTasks{{kNoTask}} : must(parse_array(array));
  const JobKey family{std::ssize(jobs) + 1};
  const auto terms = std::make_shared<const Terms>(
      Terms{family, user, control.name, demand, request.time_limit, control.nice, tasks.throttle,
            control.begin, control.after, control.cancel_if_doomed});
  for (const int task : tasks.tasks) {
    jobs.push_back({{terms, task, find_setting(settings, "hold") != nullptr},
                    length,
                    succeeds,
                    Phase::kWaiting,
                    now});
    active.insert(JobKey{std::ssize(jobs)});
    scheduler.enqueue(JobKey{std::ssize(jobs)}, jobs.back().entry, now);
  }
  return family;
}

void Rig::end(JobKey key, bool succeeded) {
  job(key).phase = succeeded ? Phase::kSucceeded : Phase::kFailed;
  active.erase(key);
  scheduler.end(key, succeeded, now);
}

std::vector<JobKey> Rig::pass() {
  Decisions decisions = scheduler.pass(now, SIZE_MAX);
  wake_ = decisions.doomed.empty() ? decisions.wake : now;
  std::vector<JobKey> started;
  for (Start& start : decisions.starts) {
    RigJob& each = job(started.emplace_back(start.job));
    each.phase = Phase::kRunning;
    each.started = now;
    each.length = std::min(each.length, start.allocation.limit);
    each.allocation = std::move(start.allocation);
  }
  for (const JobKey key : decisions.doomed) end(key, false);
  return started;
}

std::optional<Time> Rig::next_event() const {
  std::optional<Time> next = wake_;
  for (const JobKey key : active) {
    const RigJob& each = jobs[static_cast<size_t>(number_of(key) - 1)];
    if (each.phase == Phase::kRunning)
      next = std::min(next.value_or(Time::max()), *each.started + each.length);
  }
  return next;
}

int Rig::advance_to(Time moment) {
  now = moment;
  int count = 0;
  for (const JobKey key : std::set(active)) {
    if (job(key).phase != Phase::kRunning || *job(key).started + job(key).length > now) continue;
    end(key, job(key).succeeds);
    ++count;
  }
  return count;
}

void Rig::run(int until) {
  const Time last{Duration(until)};
  for (pass(); next_event() && next_event() <= last; pass()) advance_to(*next_event());
  if (until != INT_MAX) now = last;
}

}  // namespace hetq
