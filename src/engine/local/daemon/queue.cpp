#include "engine/local/daemon/queue.hpp"

#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "schedule/fair_share.hpp"
#include "slurmtext/control_text.hpp"
#include "sys/host.hpp"
#include "sys/process_table.hpp"

namespace hetq {
namespace {

constexpr size_t kMostStartsAtOnce = 32;
/// A rehearsal has a whole site's CPUs, but only this machine's processes.
constexpr size_t kMostRunningInRehearsal = 1000;
constexpr int kDefaultQueueLimit = 250'000;

Status check_new_job(const NewJob& job) {
  HETQ_TRY(check_flags(job.flags));
  HETQ_TRY(check_flags({job.token, job.directory, job.command}));
  const bool batch = job.mode == Mode::kBatch;
  if (job.token.empty() || job.mode < Mode::kBatch || job.mode > Mode::kBareAllocation ||
      (!batch && !job.array.empty()) || (batch && job.launch.script.empty())) {
    return bad_input("the submission is malformed", "Use the hetq command.");
  }
  return {};
}

/// Ends what a job has left behind when its keeper was killed.
void kill_orphans(const Run& run, const CgroupRoots& roots, bool seen_live) {
  // A session's number is safe to use only while the keeper's death is fresh.
  for (const pid_t pid :
       seen_live ? ProcessTable().in_session(run.keeper_pid) : std::vector<pid_t>())
    kill(pid, SIGKILL);
  const Cgroup cgroup(roots, cgroup_name(run.keeper));
  for (int round = 0; round < 50 && !cgroup.members().empty(); ++round) {
    for (const pid_t pid : cgroup.members()) kill(pid, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  cgroup.remove();
}

}  // namespace

Queue::Queue(Loop& loop, const LocalPaths& paths, Store store, Inventory& inventory,
             Surroundings where, std::function<void()> wake)
    : paths_(paths),
      inventory_(inventory),
      where_(std::move(where)),
      boot_(boot_id()),
      node_index_(inventory.cluster.node_index()),
      wake_(std::move(wake)),
      table_(std::move(store)),
      admission_(inventory, table_, where_.rehearsal),
      scheduler_(inventory.cluster, inventory.cluster.policy, inventory.layouts,
                 [this](JobKey family) { return table_.roster(family); }),
      keepers_(loop, paths, where_.shared, [this](JobKey key, std::optional<Report> report) {
        reports_.emplace(key, std::move(report));
        wake_();
      }) {}

Status Queue::recover() {
  for (const JobKey key : HETQ_TRY(table_.store().keys_since({}, false)))
    HETQ_TRY(recover_job(key));
  if (where_.shared) HETQ_TRY(charge_history());
  // On a full disk, the records that hold these outcomes must stay.
  if (table_.flush() && table_.store().sync()) keepers_.sweep();
  return {};
}

Status Queue::recover_job(JobKey key) {
  const JobRecord job = HETQ_TRY(table_.get(key));
  const Time now = clock_now();
  const Entry entry = HETQ_TRY(entry_of(job));
  if (job.pending()) {
    scheduler_.enqueue(key, entry, now);
    const Spec& spec = *HETQ_TRY(table_.spec(job.spec));
    const bool attended = spec.mode == Mode::kBatch || process_info(spec.client);
    if (!attended) stop(job, JobState::kCancelled, "its client went away");
    return {};
  }
  table_.note_running(job);
  scheduler_.adopt(key, entry, allocation_of(job.run), *job.run.started, now);
  if (!HETQ_TRY(keepers_.adopt(job)))
    return keeper_done(key, keepers_.last_report(job.run.keeper), false);
  if (job.run.ending)
    keepers_.send(job.run.keeper,
                  {.verb = Order::Verb::kEnd, .job = key, .state = *job.run.ending});
  return {};
}

Status Queue::charge_history() {
  const Time now = clock_now();
  for (const JobKey key :
       HETQ_TRY(table_.store().keys_since(now - 4 * FairShare::kHalfLife, false))) {
    const JobRecord job = HETQ_TRY(table_.get(key));
    if (!job.run.started) continue;
    const Spec& spec = *HETQ_TRY(table_.spec(job.spec));
    const Time ended = job.outcome.ended.value_or(now);
    scheduler_.charge(
        spec.owner.user,
        rate_of(allocation_of(job.run), inventory_.cluster) * seconds_in(ended - *job.run.started),
        ended, now);
  }
  return {};
}

Result<Reply> Queue::submit(const Principal& caller, NewJob job) {
  HETQ_TRY(check_new_job(job));
  const std::string token = fmt::format("{}:{}", caller.who.uid, job.token);
  if (const auto earlier = HETQ_TRY(table_.store().find_token(token)))
    return Reply{.specs = {*HETQ_TRY(table_.spec(*earlier))}};
  ArrayTasks array =
      job.array.empty() ? ArrayTasks{{kNoTask}} : HETQ_TRY(at("array", parse_array(job.array)));
  const std::vector<int>& tasks = array.tasks;
  const int most =
      inventory_.cluster.limit_for(caller.who.user).queued.value_or(kDefaultQueueLimit);
  if (scheduler_.jobs_of(caller.who.user) + tasks.size() > static_cast<size_t>(most)) {
    return at("limit",
              bad_input(fmt::format("you may have {} in the queue at once", counted(most, "job")),
                        "Submit this when some have ended."));
  }
  Spec spec{.family = table_.store().next_key(),
            .owner = caller.who,
            .mode = job.mode,
            .submitted = clock_now(),
            .flags = std::move(job.flags),
            .directory = std::move(job.directory),
            .command = std::move(job.command),
            .client = caller.pid};
  if (!job.array.empty()) {
    const int count = static_cast<int>(tasks.size());
    const int step = count > 1 ? tasks[1] - tasks[0] : 1;
    const bool even = tasks.back() - tasks.front() == int64_t{step} * (count - 1);
    spec.array = {count, tasks.front(), tasks.back(), even ? step : 1};
    if (array.throttle > 0) set_flag(spec.flags, "throttle", std::to_string(array.throttle));
  }
  Admitted admitted = HETQ_TRY(admission_.admit(spec, caller));
  if (!job.trial) {
    HETQ_TRY(table_.store().add(spec, token, std::move(job.launch), tasks,
                                job.hold ? HeldBy::kUser : HeldBy::kNobody));
    admission_.remember(spec.id, admitted.terms);
    for (size_t i = 0; i < tasks.size(); ++i)
      scheduler_.enqueue(spec.family + static_cast<int64_t>(i),
                         {admitted.terms, tasks[i], job.hold}, spec.submitted);
  }
  Reply reply{.warnings = std::move(admitted.warnings),
              .notes = std::move(admitted.notes),
              .specs = {std::move(spec)}};
  if (job.trial) reply.jobs = {{.run = first_room(*admitted.terms)}};
  return reply;
}

Run Queue::first_room(const Terms& terms) const {
  const Time now = clock_now();
  const Ask ask = scheduler_.board().ask_of(terms);
  if (const auto room = place(ask, scheduler_.timeline(), now)) return run_of(*room, now);
  const auto later = earliest_place(ask, scheduler_.timeline(), now);
  return later ? run_of(later->second, later->first) : Run();
}

Result<std::optional<Time>> Queue::advance(bool may_start) {
  for (; !reports_.empty(); reports_.erase(reports_.begin()))
    HETQ_TRY(keeper_done(reports_.begin()->first, reports_.begin()->second, true));
  const Time now = clock_now();
  size_t most = kMostStartsAtOnce;
  if (where_.rehearsal) most = std::min(most, kMostRunningInRehearsal - table_.running().size());
  Decisions decisions = may_start && !setback_ ? scheduler_.pass(now, most) : Decisions();
  const Status stored = start(decisions.starts, now);
  for (const JobKey key : decisions.doomed) {
    if (scheduler_.gates().find(key) != nullptr)
      stop(HETQ_TRY(table_.get(key)), JobState::kCancelled, "DependencyNeverSatisfied");
  }
  HETQ_TRY(stored);
  if (setback_) return Failure(*std::exchange(setback_, std::nullopt));
  return decisions.starts.size() == kMostStartsAtOnce || !decisions.doomed.empty() ? now
                                                                                   : decisions.wake;
}

// A keeper's next job is stored together with the end of its last, and only then sent.
Status Queue::start(const std::vector<Start>& starts, Time now) {
  std::vector<Order> orders;
  bool only_once = false;
  const auto prepare = [&](const Start& decision) -> Status {
    JobRecord job = HETQ_TRY(table_.get(decision.job));
    job.run = run_of(decision.allocation, now);
    job.outcome = {.state = JobState::kRunning};
    HETQ_TRY(keepers_.take(job, vacated_));
    table_.put(job);
    orders.push_back(HETQ_TRY(run_order(job)));
    only_once |= contains(orders.back().assignment->spec.flags, "--no-requeue");
    return {};
  };
  Status ready;
  for (auto decision = starts.begin(); decision != starts.end() && ready; ++decision)
    ready = prepare(*decision);
  Status stored = table_.flush();
  // After a power cut, a job that must not run twice must be known to have started.
  if (stored && only_once) stored = table_.store().sync();
  if (!stored) orders.clear();
  for (const Order& order : orders) {
    keepers_.send(order.assignment->job.run.keeper, order);
    touched_.insert(order.assignment->job.family);
  }
  for (size_t i = orders.size(); i < starts.size(); ++i) {
    JobRecord job = HETQ_TRY(table_.get(starts[i].job));
    if (job.running()) vacated_.push_back(keepers_.take_back(job.run.keeper));
    HETQ_TRY(put_back(std::move(job)));
  }
  HETQ_TRY(stored);
  for (const Vacated& each : std::exchange(vacated_, {})) keepers_.release(each);
  return ready;
}

Result<Order> Queue::run_order(const JobRecord& job) {
  const auto spec = HETQ_TRY(table_.spec(job.spec));
  Order order{Order::Verb::kRun, job.key, Assignment{*spec, job, where_}};
  if (!keepers_.knows(job.run.keeper, job.spec))
    order.launch = HETQ_TRY(table_.store().launch(job.spec));
  Surroundings& where = order.assignment->where;
  where.keeper_folder = paths_.keeper(job.run.keeper);
  for (const GrantedGpu& gpu :
       where.denied_devices.empty() ? std::vector<GrantedGpu>() : job.run.nodes.front().gpus) {
    const Unit& unit =
        inventory_.gpus.front()[static_cast<size_t>(*inventory_.find_gpu(0, gpu.selector))];
    std::erase_if(where.denied_devices,
                  [&](const std::string& file) { return contains(unit.device.files, file); });
  }
  return order;
}

Status Queue::keeper_done(JobKey key, std::optional<Report> report, bool seen_live) {
  JobRecord job = HETQ_TRY(table_.get(key));
  HETQ_TRY(table_.spec(job.spec));  // So that nothing below fails half-way.
  const bool named = report && report->job == key && report->restarts == job.restarts;
  Outcome outcome =
      named ? report->outcome : Outcome{.state = report ? JobState::kPending : JobState::kRunning};
  const bool reported = named && outcome.state != JobState::kRunning;
  vacated_.push_back(
      {job.run.keeper, outcome.state > JobState::kRunning && outcome.state != JobState::kNodeFail});
  if (!reported && job.run.boot != boot_)
    outcome = {JobState::kNodeFail, SIGKILL, {}, "the machine restarted"};
  if (outcome.state == JobState::kRunning) {
    kill_orphans(job.run, where_.cgroups, seen_live);
    finish(std::move(job), {JobState::kNodeFail, SIGKILL, {}, "its keeper was killed"});
    return {};
  }
  const bool interrupted =
      outcome.state == JobState::kNodeFail || outcome.state == JobState::kRequeued;
  if (job.run.ending &&
      (interrupted || outcome.state == JobState::kPending || job.run.ending == JobState::kRequeued))
    outcome.state = *job.run.ending;
  if (outcome.state == JobState::kPending) {
    if (seen_live && !outcome.reason.empty()) setback_ = engine_failure(outcome.reason, "").error();
    if (seen_live && !named)
      setback_ = engine_failure("a keeper exited before it took its job", "").error();
    return put_back(std::move(job));
  }
  if (outcome.state == JobState::kRequeued ||
      (outcome.state == JobState::kNodeFail && may_requeue(job))) {
    job.outcome = std::move(outcome);
    if (!job.outcome.ended) job.outcome.ended = clock_now();
    return requeue(std::move(job));
  }
  finish(std::move(job), std::move(outcome));
  return {};
}

bool Queue::may_requeue(const JobRecord& job) {
  const auto spec = table_.spec(job.spec);
  if (!spec || (*spec)->mode != Mode::kBatch) return false;
  const auto options = read_job_options((*spec)->flags);
  return options && options->control.requeue;
}

Status Queue::put_back(JobRecord job) {
  job.run = {};
  job.outcome = {};
  job.cancelled_by.reset();
  return refresh(std::move(job));
}

Status Queue::requeue(JobRecord job) {
  if (job.running()) {
    stop(std::move(job), JobState::kRequeued, "");
    return {};
  }
  table_.keep_earlier_run(job);
  ++job.restarts;
  return put_back(std::move(job));
}

Status Queue::refresh(JobRecord job) {
  const Entry entry = HETQ_TRY(entry_of(job));
  table_.put(job);
  if (job.pending()) {
    scheduler_.enqueue(job.key, entry, clock_now());
    return {};
  }
  scheduler_.adopt(job.key, entry, allocation_of(job.run), *job.run.started, clock_now());
  keepers_.send(job.run.keeper,
                {.verb = Order::Verb::kSetLimit, .job = job.key, .limit = job.run.limit});
  return {};
}

void Queue::stop(JobRecord job, JobState state, std::string reason) {
  if (job.pending()) return finish(std::move(job), {.state = state, .reason = std::move(reason)});
  keepers_.send(
      job.run.keeper,
      {.verb = Order::Verb::kEnd, .job = job.key, .state = state, .reason = std::move(reason)});
  job.run.ending = state;
  table_.put(std::move(job));
}

void Queue::send_signal(const JobRecord& job, const Signal& signal) {
  keepers_.send(job.run.keeper, {.verb = Order::Verb::kSignal, .job = job.key, .signal = signal});
}

void Queue::finish(JobRecord job, Outcome outcome) {
  const Time now = clock_now();
  job.outcome = std::move(outcome);
  if (!job.outcome.ended) job.outcome.ended = now;
  const JobKey key = job.key;
  const bool succeeded = job.outcome.state == JobState::kCompleted;
  touched_.insert(job.family);
  admission_.experience().learn(job);
  table_.put(std::move(job));
  scheduler_.end(key, succeeded, now);
}

Result<Entry> Queue::entry_of(const JobRecord& job) {
  return Entry{admission_.terms_of(*HETQ_TRY(table_.spec(job.spec))), job.task,
               job.held != HeldBy::kNobody};
}

Allocation Queue::allocation_of(const Run& run) const {
  Allocation allocation{inventory_.cluster.find_partition(run.partition), run.limit};
  for (const NodeGrant& grant : run.nodes) {
    const auto named = node_index_.find(grant.name);
    // This machine may have been renamed.
    const size_t node = named != node_index_.end() ? named->second : 0;
    Share share{node, grant.tasks, grant.cpus, grant.memory, {}, grant.vram, grant.cpu_ids};
    for (const GrantedGpu& gpu : grant.gpus) {
      if (const auto index = inventory_.find_gpu(node, gpu.selector)) share.gpus.push_back(*index);
    }
    allocation.shares.push_back(std::move(share));
  }
  return allocation;
}

Run Queue::run_of(const Allocation& allocation, Time now) const {
  Run run{.started = now,
          .partition = allocation.partition->name,
          .limit = allocation.limit,
          .boot = boot_};
  for (const Share& share : allocation.shares) {
    const Node& node = inventory_.cluster.nodes[share.node];
    NodeGrant grant{node.name,    node.hardware->host.arch,
                    share.tasks,  share.cpus,
                    share.memory, share.cpu_ids,
                    {},           share.vram};
    for (const int index : share.gpus) {
      const Unit& unit = inventory_.gpus[share.node][static_cast<size_t>(index)];
      const GpuSet& set = node.hardware->gpus[node.hardware->set_of(index)];
      grant.gpus.push_back({unit.number, unit.device.vendor, unit.device.selector, set.model->name,
                            set.type, set.model->shared(&GpuSpec::target)});
    }
    run.nodes.push_back(std::move(grant));
  }
  return run;
}

}  // namespace hetq
