#include "engine/local/client/client.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "slurmtext/control_text.hpp"
#include "sys/host.hpp"
#include "sys/socket.hpp"

namespace hetq {
namespace {

using std::chrono::milliseconds;

constexpr Duration kCallTimeout{60};
/// Long enough for systemd to restart a daemon.
constexpr Duration kRestartPatience{10};
constexpr int kMostAttempts = 50;

/// Returns when the daemon listens or has exited.
Status start_daemon(const std::string& site_path) {
  auto [errors, their_end] = HETQ_TRY(make_pipe());
  Strings argv = {"hetq", "daemon", "--on-demand"};
  if (!site_path.empty()) argv.push_back("--site=" + real_path(site_path));
  const pid_t daemon = HETQ_TRY(spawn_self(argv, {-1, -1, their_end.get()}, current_environment()));
  their_end = Fd();
  Status started = read_start_report(errors.get());
  if (!started) waitpid(daemon, nullptr, 0);
  return started;
}

bool is_repeatable(const Call& call) {
  if (call.operation == Operation::kReserve || call.operation == Operation::kUnreserve)
    return false;
  if (!call.change) return true;
  const Change::Kind kind = call.change->kind;
  return kind != Change::Kind::kSignal && kind != Change::Kind::kRequeue &&
         kind != Change::Kind::kRequeueHeld;
}

Result<Reply> read_reply(std::string_view bytes) {
  Reply reply = HETQ_TRY(decode<Reply>(bytes));
  if (reply.error) return Failure(*reply.error);
  return reply;
}

}  // namespace

JobId ListedJob::id() const {
  if (tasks.empty()) return id_of(record);
  const int throttle = asked->options.control.throttle;
  return JobId(fmt::format("{}_[{}{}]", number_of(record.family), fold_tasks(tasks),
                           throttle > 0 ? fmt::format("%{}", throttle) : ""));
}

Job ListedJob::job() const {
  Job shown = job_of(asked->spec, asked->options, record);
  const Control& control = asked->options.control;
  shown.eligible = control.begin;
  shown.memory = size_of(asked->spec, record).memory;
  shown.request = asked->request;
  shown.nice = control.nice;
  if (shown.reason.starts_with("Dependency") || shown.held())
    shown.dependency = dependency_text(control.after);
  if (tasks.empty()) return shown;
  shown.id = id();
  shown.raw_id = std::to_string(number_of(record.family));
  return shown;
}

std::vector<ListedJob> fold_arrays(std::vector<ListedJob> jobs) {
  std::vector<ListedJob> folded;
  std::map<std::tuple<SpecId, JobState, HeldBy>, size_t> groups;
  for (ListedJob& job : jobs) {
    const JobRecord& record = job.record;
    if (record.task == kNoTask || record.run.started || record.restarts > 0) {
      folded.push_back(std::move(job));
      continue;
    }
    const int task = record.task;
    const auto [group, is_new] =
        groups.try_emplace({record.spec, record.outcome.state, record.held}, folded.size());
    if (is_new) folded.push_back(std::move(job));
    folded[group->second].tasks.push_back(task);
  }
  return folded;
}

Client::Client(std::string site_path, std::optional<Remote> remote)
    : site_path_(std::move(site_path)), remote_(std::move(remote)) {}

Result<Fd> Client::connect() const {
  const auto began = std::chrono::steady_clock::now();
  for (milliseconds pause{1};;
       std::this_thread::sleep_for(pause = std::min(pause * 2, milliseconds(200)))) {
    if (Fd socket = connect_to(paths_.socket())) {
      const uid_t server = peer_of(socket.get()).uid;
      if (server == getuid() || (server == 0 && paths_.is_shared())) return socket;
      errno = EACCES;
    }
    if (errno == EACCES)
      return engine_failure(fmt::format("the daemon at {} is another user's own", paths_.socket()),
                            "Set HETQ_HOME to a folder of yours.");
    const auto waited = std::chrono::steady_clock::now() - began;
    if (!env_value(kRehearsalVariable).empty()) {
      if (waited > kRestartPatience || !is_folder(paths_.folder))
        return engine_failure("the rehearsal has ended", "Start another with `hetq rehearse`.");
    } else if (paths_.is_shared() && (getuid() != 0 || env_value("HETQ_HOME").empty())) {
      // A daemon of the user's own would give away GPUs that the machine's jobs hold.
      if (waited > kRestartPatience)
        return engine_failure("this machine's daemon is not running",
                              "An operator can start it with `systemctl start hetq`.");
    } else {
      const Status started = start_daemon(site_path_);
      // "No" means that another daemon is just starting or stopping.
      if (!started && started.error().kind != ErrorKind::kNo) return Failure(started.error());
      if (waited > kCallTimeout)
        return engine_failure("the daemon does not listen", "See " + paths_.log());
    }
  }
}

Result<Reply> Client::exchange(const Call& call, std::optional<Duration> timeout) const {
  const std::string bytes = encode(call);
  if (bytes.size() > kMaxCallBytes) {
    return bad_input(
        fmt::format("the job's script and environment exceed {} MiB", kMaxCallBytes >> 20),
        "Keep data in files of its own.");
  }
  const bool waits =
      call.operation == Operation::kAwaitStart || call.operation == Operation::kAwaitEnd;
  for (int attempt = 0; waits || attempt < (is_repeatable(call) ? kMostAttempts : 1); ++attempt) {
    const Result<Fd> socket = connect();
    // A job that waits for days must outlast a daemon that is away for minutes.
    if (!socket && waits && !timeout && paths_.is_shared()) continue;
    if (!socket) return Failure(socket.error());
    auto answer =
        exchange_frames(socket->get(), bytes, timeout.value_or(waits ? kForever : kCallTimeout));
    if (!answer && call.operation == Operation::kSubmit)
      answer = may_be_queued(answer.error().cause);
    if (!answer) return at(paths_.socket(), answer.error());
    if (*answer) return read_reply(**answer);
    std::this_thread::sleep_for(milliseconds(20));
  }
  return engine_failure("the daemon went away before it answered",
                        "See with `hetq jobs` whether that was done.");
}

Result<Reply> Client::call(Call call, std::optional<Duration> timeout) const {
  if (remote_) {
    const auto outputs = HETQ_TRY(
        remote_->ssh.run({{{"hetq", "daemon", "--relay"}, {}, encode(call), kCallTimeout}}));
    if (outputs[0].status != 0)
      return engine_failure(fmt::format("on {}: {}", remote_->ssh.host(), trim(outputs[0].err)),
                            "");
    return read_reply(outputs[0].out);
  }
  if (call.operation == Operation::kSubmit || call.operation == Operation::kDescribe)
    call.site_hash =
        std::hash<std::string>()(site_path_.empty() ? "" : read_file(site_path_).value_or(""));
  Reply reply = HETQ_TRY(exchange(call, timeout));
  const std::vector<JobKey> rest = std::exchange(reply.more, {});
  constexpr ptrdiff_t kKeysPerCall = 2000;
  for (auto next = rest.begin(); next != rest.end();) {
    call.selection.keys.assign(next, next + std::min(kKeysPerCall, rest.end() - next));
    Reply page = HETQ_TRY(exchange(call, timeout));
    next += std::ssize(call.selection.keys) - std::ssize(page.more);
    std::ranges::move(page.jobs, std::back_inserter(reply.jobs));
    std::ranges::move(page.specs, std::back_inserter(reply.specs));
  }
  return reply;
}

Result<std::vector<ListedJob>> Client::list(Selection selection) const {
  Reply reply = HETQ_TRY(call({.operation = Operation::kList, .selection = std::move(selection)}));
  std::map<SpecId, std::shared_ptr<const ReadSpec>> specs;
  for (Spec& spec : reply.specs) {
    auto& known = specs[spec.id];
    if (known) continue;
    JobOptions options = read_job_options(spec.flags).value_or(JobOptions());
    Request request = options.request;
    request.time_limit.reset();
    request.partitions = split_list(spec.partitions);
    if (spec.size.gpus > 0 && !request.wants_gpus()) request.gpus_per_node = {{"", 1}};
    known = std::make_shared<const ReadSpec>(ReadSpec{
        std::move(spec), std::move(options), std::make_shared<const Request>(std::move(request))});
  }
  std::vector<ListedJob> jobs;
  jobs.reserve(reply.jobs.size());
  for (JobRecord& record : reply.jobs) jobs.push_back({specs.at(record.spec), std::move(record)});
  return jobs;
}

Result<LocalCluster> Client::describe() const {
  Reply reply = HETQ_TRY(call({.operation = Operation::kDescribe}));
  Description& description = *reply.description;
  Inventory inventory = HETQ_TRY(make_inventory(description.setup));
  LocalCluster local{std::move(inventory.cluster), std::move(description.nodes),
                     inventory.speeds_path};
  Cluster& cluster = local.cluster;
  if (local.nodes.size() != cluster.nodes.size())
    return engine_failure(description.setup.site_path + " has changed since the rehearsal began",
                          "Start another.");
  if (remote_) cluster.name = remote_->ssh.host();
  cluster.now = clock_now();
  cluster.user = cluster.user_named(description.user);
  cluster.reservations = std::move(description.reservations);
  for (const Strings& more : {reply.warnings, description.setup.limitations})
    cluster.warnings.insert(cluster.warnings.end(), more.begin(), more.end());
  for (size_t i = 0; i < cluster.nodes.size(); ++i) {
    const NodeStatus& status = local.nodes[i];
    Node& node = cluster.nodes[i];
    node.state = status.service.state;
    node.reason = node.state == NodeState::kUp ? "" : status.service.reason;
    node.used = status.used;
    if (node.pooled) node.pooled->attached = status.attached;
    node.gpu_notes = status.notes;
    node.gpu_use_unknown = false;
    node.promised =
        status.contended || std::ranges::any_of(cluster.reservations, [&](const Reservation& each) {
          return each.gpus == 0 && each.start <= cluster.now && contains(each.nodes, node.name);
        });
  }
  return local;
}

Result<bool> Client::stop() const {
  const Fd socket = connect_to(paths_.socket());
  if (!socket) return false;
  // Unless it refuses, it never replies: the connection ends as the daemon does.
  const auto answer = HETQ_TRY(
      at(paths_.socket(),
         exchange_frames(socket.get(), encode(Call{.operation = Operation::kStop}), kCallTimeout)));
  if (answer) HETQ_TRY(read_reply(*answer));
  return true;
}

Status read_start_report(int errors) {
  const std::string report = HETQ_TRY(read_all(errors, "the daemon's report", kMaxCallBytes));
  if (report.empty()) return {};
  const auto reply = decode<Reply>(report);
  if (reply && reply->error) return Failure(*reply->error);
  return engine_failure("the daemon did not start: " + std::string(trim(report)), "");
}

Status relay_call(const Client& client) {
  const Result<Reply> reply = client.call(
      HETQ_TRY(decode<Call>(HETQ_TRY(read_all(STDIN_FILENO, "standard input", kMaxCallBytes)))));
  if (write_all(STDOUT_FILENO, encode(reply ? *reply : Reply{.error = reply.error()}))) return {};
  return os_failure("write the reply");
}

}  // namespace hetq
