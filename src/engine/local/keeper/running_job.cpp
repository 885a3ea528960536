#include "engine/local/keeper/running_job.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "engine/local/environment.hpp"
#include "engine/local/paths.hpp"
#include "engine/local/protocol.hpp"
#include "sys/host.hpp"
#include "sys/process_table.hpp"

namespace hetq {
namespace {

using std::chrono::milliseconds;
using Verb = Order::Verb;

constexpr size_t kMostStepRecords = 10'000;
constexpr Duration kHolderPatience{60};
constexpr int kFailedStatus = W_EXITCODE(1, 0);

std::vector<JobNode> nodes_of(const Run& run) {
  std::vector<JobNode> nodes;
  for (const NodeGrant& grant : run.nodes) {
    JobNode& node = nodes.emplace_back(JobNode{grant.name, grant.cpus});
    for (const GrantedGpu& gpu : grant.gpus) node.gpu_types.push_back(gpu.type);
  }
  return nodes;
}

milliseconds length_of(timeval time) {
  return milliseconds(time.tv_sec * 1000 + time.tv_usec / 1000);
}

}  // namespace

RunningJob::RunningJob(Workshop workshop, Assignment assignment)
    : workshop_(std::move(workshop)),
      job_(std::move(assignment)),
      cgroup_(job_.where.cgroups, cgroup_name(job_.job.run.keeper)),
      steps_(nodes_of(job_.job.run)),
      limit_timer_(workshop_.loop.timer()),
      timer_(workshop_.loop.timer()) {}

void RunningJob::start() {
  Status started = cgroup_.create(job_.job.run.nodes.front().memory, job_.where.denied_devices);
  if (started && job_.spec.mode == Mode::kBatch) started = start_script();
  if (!started) {
    outcome_ = {.state = JobState::kPending, .reason = started.error().cause};
    return finish();
  }
  arm_limit();
  if (job_.spec.mode == Mode::kRun || job_.spec.mode == Mode::kAllocation) await_holder();
}

/// What the script and a note in its output have in common.
Program RunningJob::program() const {
  const Control& control = workshop_.options.control;
  const Job job = job_of(job_.spec, workshop_.options, job_.job);
  const int writing = O_WRONLY | O_CREAT | O_APPEND | (control.append ? 0 : O_TRUNC);
  Program program{.umask = workshop_.launch.umask};
  program.streams[STDOUT_FILENO] = {expand_file_pattern(job.output, job), writing};
  program.streams[STDERR_FILENO] = {job.error.empty() ? "" : expand_file_pattern(job.error, job),
                                    writing, STDOUT_FILENO};
  if (!control.input.empty())
    program.streams[STDIN_FILENO] = {expand_file_pattern(control.input, job), O_RDONLY};
  const Owner& owner = job_.spec.owner;
  if (owner.uid != getuid()) program.user = {owner.uid, owner.gid, workshop_.groups};
  return program;
}

Status RunningJob::start_script() {
  const Launch& launch = workshop_.launch;
  Program script = program();
  script.argv = launch.arguments;
  script.argv.insert(script.argv.begin(), keeper_script(job_.where.keeper_folder));
  script.environment = script_environment(job_, workshop_.options, launch.environment);
  script.pid_variable = "SLURM_TASK_PID";
  script.directory = job_.spec.directory;

  script.limits = launch.limits;
  script.cgroups = cgroup_.folders();
  script.own_group = true;
  script_ = HETQ_TRY(workshop_.starter.start(script));
  has_children_ = true;
  return {};
}

void RunningJob::await_holder() {
  timer_->set(milliseconds(100), [this] {
    if (process_info(job_.spec.client) && Clock::now() < began_ + kHolderPatience)
      return await_holder();
    end(JobState::kCancelled, "its client went away");
  });
}

void RunningJob::arm_limit() {
  // A warning that is due from the start leaves the job time to install its handler.
  constexpr Duration kEarliestWarning{15};
  const Duration limit = job_.job.run.limit;
  if (limit >= kForever) return limit_timer_->cancel();
  const auto& warning = workshop_.options.control.warning;
  const bool warn = warning && !warned_;
  Duration due = limit;
  if (warn) due = warning->lead < limit ? limit - warning->lead : std::min(limit, kEarliestWarning);
  const auto passed = std::chrono::floor<milliseconds>(Clock::now() - began_);
  limit_timer_->set(due - passed, [this, warn, &warning] {
    if (!warn) return end(JobState::kTimeout, "TimeLimit");
    warned_ = true;
    send_signal(
        {warning->number, warning->to_script ? Signal::Scope::kScript : Signal::Scope::kSteps});
    arm_limit();
  });
}

void RunningJob::obey(const Order& order) {
  if (over_ || order.job != job_.job.key) return;
  if (order.verb == Verb::kEnd) end(order.state, order.reason);
  if (order.verb == Verb::kSignal) send_signal(order.signal);
  if (order.verb == Verb::kSetLimit && !winding_since_) {
    job_.job.run.limit = order.limit;
    arm_limit();
  }
}

void RunningJob::answer(Caller& caller, const Order& order) {
  if (order.verb == Verb::kDone) {
    caller.result = {order.state, order.wait_status};
    return;
  }
  Status joined = join(caller, order);
  if (joined && caller.request) joined = open_step(caller);
  if (!joined) {
    caller.request.reset();
    caller.link->send(encode(Order{.verb = Verb::kRefused, .error = joined.error()}));
  } else if (!caller.step) {
    caller.link->send(
        encode(Order{.verb = caller.request ? Verb::kBusy : Verb::kGranted, .assignment = job_}));
  }
}

Status RunningJob::join(Caller& caller, const Order& order) {
  const bool holds = order.verb == Verb::kHold;
  const bool its_own = holds ? order.job == job_.job.key && !held_ && job_.spec.mode != Mode::kBatch
                             : number_of(order.job) == raw_id(job_.spec, job_.job);
  // The process that connected may have exited, and its number been given to another user's.
  const auto process =
      job_.where.shared ? process_info(caller.peer.pid) : ProcessInfo{.uid = owner()};
  if (!its_own || winding_since_ || over_ || contains(clients_, &caller))
    return answer_no("Job/step already completing or completed", "");
  if (caller.peer.uid != owner() || !process || process->uid != owner())
    return answer_no("Access/permission denied", "Only a job's owner can start steps in it.");
  HETQ_TRY(cgroup_.add(caller.peer.pid));
  clients_.push_back(&caller);
  caller.front = order.front;
  caller.holder = holds;
  if (!holds || job_.spec.mode == Mode::kRun) caller.request = order;
  if (holds) timer_->cancel();
  held_ |= holds;
  return {};
}

Status RunningJob::open_step(Caller& caller) {
  const Strings& flags = caller.request->flags;
  const JobOptions asked = HETQ_TRY(read_job_options(flags));
  // The step that is all of a job must not keep out the steps that it starts itself.
  const std::optional<Step> step = HETQ_TRY(steps_.open(
      {asked.request, contains(flags, "--exact"), caller.holder || contains(flags, "--overlap")}));
  if (!step) return {};
  caller.request.reset();
  caller.step = {
      step->id, asked.control.name, step_node_list(job_.job.run, *step), {}, clock_now()};
  for (const StepNode& node : step->nodes) {
    Size& size = caller.step->size;
    size = {size.nodes + 1, size.tasks + node.tasks, size.cpus + node.cpus,
            size.gpus + static_cast<int>(node.gpus.size())};
  }
  caller.link->send(encode(Order{.verb = Verb::kGranted, .assignment = job_, .step = step}));
  return {};
}

void RunningJob::caller_left(Caller& caller) {
  if (over_ || std::erase(clients_, &caller) == 0) return;
  const auto [state, status] = caller.result.value_or(std::pair(JobState::kCancelled, SIGKILL));
  if (caller.step) {
    StepRecord& step = *caller.step;
    step.ended = clock_now();
    step.state = winding_since_ || WIFSIGNALED(status) ? JobState::kCancelled : state;
    step.wait_status = status;
    steps_.close(step.id);
    if (outcome_.steps.size() < kMostStepRecords) outcome_.steps.push_back(step);
  }
  if (caller.holder) {
    outcome_.wait_status = status;
    if (state == JobState::kCancelled && outcome_.state == JobState::kRunning)
      outcome_.state = state;
    if (!winding_since_) return wind_down();
  }
  if (winding_since_) return check_empty();
  for (Caller* other : clients_) {
    if (other->request) static_cast<void>(open_step(*other));
  }
}

void RunningJob::reap() {
  if (over_) return;
  bool script_ended = false;
  int status = 0;
  rusage used{};
  pid_t pid = 0;
  while ((pid = wait4(-1, &status, WNOHANG, &used)) > 0) {
    outcome_.cpu_time += length_of(used.ru_utime) + length_of(used.ru_stime);
    outcome_.most_memory = std::max(outcome_.most_memory, Bytes(used.ru_maxrss * 1024));
    if (pid != script_) continue;
    script_ = -1;
    script_ended = true;
    outcome_.wait_status = status;
  }
  has_children_ = pid == 0;
  if (winding_since_) return has_children_ ? void() : check_empty();
  if (!script_ended) return;
  if (const auto trouble = workshop_.starter.trouble()) {
    outcome_.reason =
        trouble->error == 0
            ? trouble->cause
            : fmt::format("cannot run {}: {}", cut(workshop_.launch.script, '\n').first,
                          std::generic_category().message(trouble->error));
    outcome_.wait_status = trouble->error == 0 ? kFailedStatus : W_EXITCODE(trouble->error, 0);
    write_ending();
  }
  wind_down();
}

void RunningJob::end(JobState state, std::string reason) {
  // A job that has ended by itself stays so, unless it is to run again.
  const bool settled = winding_since_ && outcome_.state == JobState::kRunning;
  if (over_ || (settled && state != JobState::kRequeued)) return;
  if (outcome_.state == JobState::kRunning || outcome_.state == JobState::kRequeued ||
      state == JobState::kRequeued) {
    outcome_.state = state;
    outcome_.reason = std::move(reason);
  }
  if (winding_since_) return;
  write_ending();
  wind_down();
}

/// Says why the job ends, in its error file and to its clients.
void RunningJob::write_ending() {
  std::string why = outcome_.reason.empty() ? "" : ": " + printable(outcome_.reason);
  if (outcome_.state == JobState::kTimeout) why = " DUE TO TIME LIMIT";
  if (outcome_.state == JobState::kRequeued) why = " DUE TO JOB REQUEUE";
  const std::string text =
      outcome_.state == JobState::kRunning
          ? printable(outcome_.reason)
          : fmt::format("*** JOB {} ON {} CANCELLED AT {}{} ***", raw_id(job_.spec, job_.job),
                        job_.job.run.nodes.front().name, format_time(clock_now(), "%FT%T"), why);
  for (const Caller* client : clients_)
    client->link->send(encode(Order{.verb = Verb::kEnd, .reason = client->holder ? text : ""}));
  if (job_.spec.mode != Mode::kBatch) return;
  Program note = program();
  note.note = fmt::format("hetq: error: {}\n", text);
  note.streams[STDIN_FILENO] = {};
  for (Stream& stream : note.streams) stream.flags &= ~O_TRUNC;
  has_children_ |= workshop_.starter.start(note).has_value();
}

std::vector<pid_t> RunningJob::processes(const Signal& aim) const {
  if (aim.scope == Signal::Scope::kScript)
    return script_ > 0 ? std::vector{script_} : std::vector<pid_t>();
  const bool all = aim.scope == Signal::Scope::kEverything;
  std::vector<pid_t> found = all ? cgroup_.members() : std::vector<pid_t>();
  if (!has_children_ && clients_.empty()) return found;

  const auto spared = [&](const ProcessInfo& process) {
    return !job_.where.shared && is_engine_process(process);
  };
  const ProcessTable table;
  if (all) std::ranges::copy(table.below(getpid(), spared), std::back_inserter(found));
  for (const Caller* client : clients_) {
    if (!all && (!client->step || aim.step.value_or(client->step->id) != client->step->id))
      continue;
    std::ranges::copy(table.below(client->peer.pid,
                                  [&](const ProcessInfo& process) {
                                    return process.uid != owner() || spared(process);
                                  }),
                      std::back_inserter(found));
  }
  // Clients pass signals on, so a task would get each twice.
  for (const Caller* client : clients_)
    std::erase_if(found,
                  [&](pid_t pid) { return pid == client->peer.pid || pid == client->front; });
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

void RunningJob::send_signal(const Signal& signal) {
  for (const pid_t pid : processes(signal)) kill(pid, signal.number);
}

void RunningJob::wind_down() {
  winding_since_ = Clock::now();
  limit_timer_->cancel();
  for (const Caller* client : clients_) client->link->send(encode(Order{Verb::kEnd}));
  for (const pid_t pid : processes({})) {
    kill(pid, SIGTERM);
    kill(pid, SIGCONT);
  }
  check_empty();
}

void RunningJob::check_empty() {
  // A client that is stopped, or whose output nobody reads, must not keep the job's resources.
  constexpr Duration kClientPatience{2};
  const auto waited = std::chrono::floor<milliseconds>(Clock::now() - *winding_since_);
  const std::vector<pid_t> left = processes({});
  if (left.empty() && clients_.empty() && script_ < 0) return finish();
  for (const pid_t pid : waited >= job_.where.grace ? left : std::vector<pid_t>())
    kill(pid, SIGKILL);
  if (waited >= job_.where.grace + kClientPatience) clients_.clear();
  timer_->set(std::clamp(waited / 4, milliseconds(2), milliseconds(200)),
              [this] { check_empty(); });
}

void RunningJob::finish() {
  over_ = true;
  timer_->cancel();
  if (outcome_.state == JobState::kRunning) {
    outcome_.state = outcome_.wait_status == 0 ? JobState::kCompleted : JobState::kFailed;
    if (cgroup_.ran_out_of_memory()) {
      outcome_.state = JobState::kOutOfMemory;
      outcome_.reason = fmt::format("it needed more than its {} of memory",
                                    memory_words(job_.job.run.nodes.front().memory));
    }
  }
  // A job that exits cleanly when it is told to end has still not finished its work.
  if (outcome_.state != JobState::kCompleted && outcome_.wait_status == 0)
    outcome_.wait_status = SIGTERM;
  cgroup_.remove();
  outcome_.ended = clock_now();
  workshop_.done(std::move(outcome_));
}

}  // namespace hetq
