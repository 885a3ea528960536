#include "engine/local/client/attendant.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "engine/local/paths.hpp"
#include "engine/local/protocol.hpp"
#include "sys/process.hpp"
#include "sys/process_table.hpp"
#include "sys/socket.hpp"

namespace hetq {
namespace {

using Clock = std::chrono::steady_clock;
using Verb = Order::Verb;

/// The terminal sends its own interrupts to the tasks directly.
bool asks_to_end(int number, int code) {
  return number == SIGTERM || number == SIGHUP ||
         ((number == SIGINT || number == SIGQUIT) && code != SI_KERNEL);
}

bool is_for_tasks(int number) { return number == SIGUSR1 || number == SIGUSR2; }

class Attendant {
 public:
  explicit Attendant(Attendance& attendance)
      : attendance_(attendance), signals_(take_over_signals(SIGTSTP)) {}

  int run() {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    if (getppid() != attendance_.request.front) return 1;
    const Result<Order> grant = await_grant();
    if (!grant) return complain(grant.error());
    grace_ = grant->assignment->where.grace;
    Tasks tasks(attendance_.submission, *grant, attendance_.request.flags,
                std::move(attendance_.environment), attendance_.voice);
    const Status started = tasks.start();
    if (!started) end_tasks(SIGKILL);
    watch(tasks);
    tasks.relay().drain();
    int status = started ? tasks.wait_status() : W_EXITCODE(complain(started.error()), 0);
    if (attendance_.voice == Voice::kSlurm)
      std::ranges::for_each(tasks.complaints(), [this](auto& line) { say(line); });
    // What exits cleanly when it is told to end has still not finished its work.
    if (cancelled_ && status == 0) status = SIGTERM;
    const JobState state = status == 0 ? JobState::kCompleted : JobState::kFailed;
    send_frame(keeper_.get(), encode(Order{.verb = Verb::kDone,
                                           .state = cancelled_ ? JobState::kCancelled : state,
                                           .wait_status = status}));
    return shell_status(status);
  }

 private:
  void say(std::string_view text) const {
    tell(attendance_.voice, attendance_.submission.command, text);
  }

  [[nodiscard]] int complain(const Error& error) const {
    const bool of_step =
        attendance_.request.verb == Verb::kOpenStep && error.kind == ErrorKind::kNo;
    const std::string cause = of_step ? fmt::format("Unable to create step for job {}: {}",
                                                    number_of(attendance_.request.job), error.cause)
                                      : error.cause;
    say(attendance_.voice == Voice::kSlurm ? "error: " + cause : cause);
    if (attendance_.voice == Voice::kHetq && !error.remedy.empty()) say(error.remedy);
    return attendance_.voice == Voice::kSlurm ? 1 : static_cast<int>(error.kind);
  }

  std::optional<signalfd_siginfo> next_signal() const {
    signalfd_siginfo info{};
    return read(signals_.get(), &info, sizeof info) == sizeof info ? std::optional(info)
                                                                   : std::nullopt;
  }

  /// A keeper that has not yet read its job hangs up, or refuses with no reason.
  Result<Order> await_grant() {
    constexpr int kMostAttempts = 200;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      keeper_ = connect_to(keeper_socket(attendance_.keeper_folder));
      std::optional<Order> answer =
          keeper_ && send_frame(keeper_.get(), encode(attendance_.request))
              ? HETQ_TRY(await_answer())
              : std::nullopt;
      if (answer && answer->verb == Verb::kGranted) return std::move(*answer);
      if (answer && answer->error) return Failure(*answer->error);
      std::this_thread::sleep_for(std::chrono::milliseconds(attempt));
      attendance_.keeper_folder = HETQ_TRY(attendance_.relocate());
    }
    return engine_failure("the job's keeper does not answer", "");
  }

  Result<std::optional<Order>> await_answer() {
    for (bool waited = false;;) {
      std::array<pollfd, 2> events = {{{signals_.get(), POLLIN, 0}, {keeper_.get(), POLLIN, 0}}};
      poll(events.data(), events.size(), -1);
      const auto signal = events[0].revents != 0 ? next_signal() : std::nullopt;
      if (signal && asks_to_end(static_cast<int>(signal->ssi_signo), SI_USER))
        return answer_no("it was interrupted", "");
      if (events[1].revents == 0) continue;
      const std::optional<std::string> bytes = receive_frame(keeper_.get());
      if (!bytes) return std::nullopt;
      Order answer = HETQ_TRY(decode<Order>(*bytes));
      const int64_t job = number_of(attendance_.request.job);
      if (answer.verb == Verb::kEnd)
        return answer_no("Job/step already completing or completed", "");
      if (answer.verb == Verb::kGranted && waited) say(fmt::format("Step created for job {}", job));
      if (answer.verb != Verb::kBusy) return answer;
      say(fmt::format(
          "Job {} step creation temporarily disabled, retrying (Requested nodes are busy)", job));
      waited = true;
    }
  }

  /// Returns once no process of the step is left.
  void watch(Tasks& tasks) {
    while (reap(tasks)) {
      if (tasks.done() && !deadline_) end_tasks(SIGTERM);
      if (tasks.done() && processes().empty()) return;
      std::vector<pollfd> events = {{signals_.get(), POLLIN, 0}, {keeper_.get(), POLLIN, 0}};
      std::ranges::copy(tasks.relay().interests(), std::back_inserter(events));
      constexpr int kWhileEndingMs = 50;
      poll(events.data(), events.size(), deadline_ ? kWhileEndingMs : -1);
      tasks.relay().pump(std::span(events).subspan(2));
      while (const auto signal = events[0].revents != 0 ? next_signal() : std::nullopt) {
        const auto number = static_cast<int>(signal->ssi_signo);
        if (is_for_tasks(number)) signal_all(number);
        if (asks_to_end(number, signal->ssi_code)) cancel(tasks, SIGTERM);
      }
      if (events[1].revents != 0) hear_keeper(tasks);
      if (deadline_ && Clock::now() >= *deadline_) signal_all(SIGKILL);
    }
  }

  /// Returns whether this process has children left.
  bool reap(Tasks& tasks) {
    const Setting* strict = find_setting(attendance_.submission.settings(), "kill-on-bad-exit");
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
      if (tasks.note_exit(pid, status) && status != 0 && strict != nullptr && strict->value != "0")
        end_tasks(SIGKILL);
    }
    return pid == 0;
  }

  void hear_keeper(const Tasks& tasks) {
    const std::optional<std::string> bytes = receive_frame(keeper_.get());
    if (!bytes) keeper_ = Fd();
    const std::string reason = bytes ? decode<Order>(*bytes).value_or(Order()).reason : "";
    if (!reason.empty()) say("error: " + reason);
    // A keeper that is still there signals the tasks itself.
    cancel(tasks, bytes ? 0 : SIGTERM);
  }

  void cancel(const Tasks& tasks, int signal) {
    if (deadline_) return;
    cancelled_ = true;
    end_tasks(signal);
    // An interactive shell ignores SIGTERM.
    const bool shell =
        attendance_.submission.operands.size() == 1 || attendance_.submission.has("pty");
    if (shell && isatty(STDIN_FILENO) != 0 && !tasks.all().empty() &&
        !tasks.all().front().wait_status)
      kill(tasks.all().front().pid, SIGHUP);
  }

  void end_tasks(int signal) {
    if (!deadline_) deadline_ = Clock::now() + grace_;
    if (signal == 0) return;
    signal_all(signal);
    signal_all(SIGCONT);
  }

  static std::vector<pid_t> processes() {
    return ProcessTable().below(getpid(), is_engine_process);
  }

  static void signal_all(int number) {
    for (const pid_t pid : processes()) kill(pid, number);
  }

  Attendance& attendance_;
  const Fd signals_;
  Fd keeper_;
  Duration grace_{0};
  std::optional<Clock::time_point> deadline_;  ///< For SIGKILL.
  bool cancelled_ = false;
};

}  // namespace

Result<int> attend(Attendance attendance) {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int number : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2})
    sigaddset(&awaited, number);
  sigset_t before;
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  attendance.request.front = getpid();
  const pid_t attendant = fork();
  if (attendant < 0) return os_failure("start a process");
  if (attendant == 0) _exit(Attendant(attendance).run());
  int status = 0;
  while (waitpid(attendant, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int number = sigwaitinfo(&awaited, &info);
    if (is_for_tasks(number)) kill(attendant, number);
    if (asks_to_end(number, info.si_code)) kill(attendant, SIGTERM);
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return shell_status(status);
}

}  // namespace hetq
