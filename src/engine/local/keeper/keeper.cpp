#include "engine/local/keeper/keeper.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "engine/local/keeper/running_job.hpp"
#include "engine/local/paths.hpp"
#include "engine/local/protocol.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace {

constexpr size_t kLongestStepCall = size_t{1} << 20;

class Keeper {
 public:
  explicit Keeper(std::string folder)
      : folder_(std::move(folder)), record_(open_file(keeper_record(folder_), O_WRONLY)) {}

  void run() {
    loop_.on_signal(take_over_signals(), [this](int number) { signalled(number); });
    Fd socket(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    dup2(STDOUT_FILENO, STDIN_FILENO);
    daemon_ = loop_.link(
        std::move(socket),
        {SIZE_MAX, [this](std::string_view bytes) { from_daemon(bytes); }, [this] { retire(); }});
    fcntl(kKeeperListenerFd, F_SETFD, FD_CLOEXEC);
    loop_.on_connection(Fd(kKeeperListenerFd), [this](Fd caller) { admit(std::move(caller)); });
    loop_.run();
    // No daemon may have seen the last outcome.
    fdatasync(record_.get());
  }

 private:
  void from_daemon(std::string_view bytes) {
    Result<Order> order = decode<Order>(bytes);
    if (!order) return;
    if (order->verb != Order::Verb::kRun) {
      if (job_) job_->obey(*order);
      return;
    }
    const Assignment& assignment = *order->assignment;
    report_ = {assignment.job.key, assignment.job.restarts, {.state = JobState::kRunning}};
    const Status ready =
        write_record() ? prepare(*order) : os_failure("write " + keeper_record(folder_));
    // Its jobs inherit this, and start sooner from a CPU that is theirs.
    const std::vector<int>& cpus = assignment.job.run.nodes.front().cpu_ids;
    if (std::exchange(cpus_, cpus) != cpus) bind_to_cpus(cpus);
    if (!ready) return finish({.state = JobState::kPending, .reason = ready.error().cause});
    job_.emplace(Workshop{loop_, starter_, options_, launch_, groups_,
                          [this](Outcome outcome) { finish(std::move(outcome)); }},
                 std::move(*order->assignment));
    job_->start();
  }

  /// The tasks of an array find all this done.
  Status prepare(Order& order) {
    if (!order.launch) return {};
    const Spec& spec = order.assignment->spec;
    options_ = HETQ_TRY(read_job_options(spec.flags));
    if (spec.owner.uid != getuid()) groups_ = groups_of(spec.owner.user, spec.owner.gid);
    const bool in_place = !order.assignment->where.shared && launch_.script == order.launch->script;
    launch_ = std::move(*order.launch);
    if (spec.mode != Mode::kBatch || in_place) return {};
    const std::string path = keeper_script(folder_);
    unlink(path.c_str());
    const Fd script = open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0500);
    const bool written = script && write_all(script.get(), launch_.script) &&
                         (!order.assignment->where.shared ||
                          fchown(script.get(), spec.owner.uid, spec.owner.gid) == 0);
    return written ? Status() : os_failure("write " + path);
  }

  bool write_record() {
    const std::string bytes = encode(report_);
    return pwrite(record_.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes);
  }

  void finish(Outcome outcome) {
    report_.outcome = std::move(outcome);
    const std::string whole = encode(report_);
    if (!write_record()) {
      report_.outcome.steps.clear();
      write_record();
    }
    daemon_->send(whole);
    // The job is still on the stack.
    loop_.post([this] {
      if (job_ && !job_->over()) return;
      job_.reset();
      if (retiring_) loop_.stop();
    });
    for (const auto& caller : callers_) caller->link->close();
    callers_.clear();
  }

  void admit(Fd socket) {
    const auto caller = std::make_shared<Caller>(Caller{.peer = peer_of(socket.get())});
    if (caller->peer.uid != getuid() && !(job_ && job_->owner() == caller->peer.uid)) return;
    const auto called = [this, &who = *caller](std::string_view bytes) {
      const Result<Order> order = decode<Order>(bytes);
      if (!order) return;
      if (order->verb >= Order::Verb::kHold) {
        job_ ? job_->answer(who, *order) : who.link->send(encode(Order{Order::Verb::kRefused}));
      } else if (job_ && who.peer.uid == getuid()) {
        job_->obey(*order);
      }
    };
    const auto left = [this, known = std::weak_ptr(caller)] {
      const std::shared_ptr<Caller> who = known.lock();
      callers_.erase(who);
      if (job_) job_->caller_left(*who);
    };
    caller->link = loop_.link(std::move(socket), {kLongestStepCall, called, left});
    callers_.insert(caller);
  }

  void signalled(int number) {
    if (number == SIGCHLD && job_) job_->reap();
    if (number != SIGTERM) return;
    if (job_)
      job_->end(JobState::kNodeFail, "the machine shut down, or its keeper was told to end");
    retire();
  }

  void retire() {
    retiring_ = true;
    if (!job_) loop_.stop();
  }

  const std::string folder_;
  const Fd record_;
  Loop loop_;
  Starter starter_;
  std::shared_ptr<Link> daemon_;
  std::set<std::shared_ptr<Caller>> callers_;
  JobOptions options_;
  Launch launch_;
  std::vector<gid_t> groups_;
  std::vector<int> cpus_;
  Report report_;
  std::optional<RunningJob> job_;
  bool retiring_ = false;
};

}  // namespace

int run_keeper(const std::string& folder) {
  prctl(PR_SET_NAME, kKeeperName);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Keeper(folder).run();
  return 0;
}

}  // namespace hetq
