#include "sys/starter.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <csignal>

#include "sys/process.hpp"

namespace hetq {

/// A page that the parent sees, whether or not the child shares the rest of its memory.
struct Starter::Shared {
  int error;
  bool in_exec;
  std::array<char, 2048> action;
};

namespace {

constexpr auto kLimits = std::to_array({RLIMIT_AS, RLIMIT_CORE, RLIMIT_DATA, RLIMIT_FSIZE,
                                        RLIMIT_MEMLOCK, RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_STACK});
constexpr size_t kPidDigits = 12;

/// The child may share the parent's memory, so all that it needs is made beforehand.
struct Plan {
  const Program& program;
  Starter::Shared& shared;
  std::vector<char*> argv;
  Strings cgroup_files;
  char* pid_digits = nullptr;
  pid_t parent = 0;
};

[[noreturn]] void give_up(const Plan& plan, std::string_view verb, std::string_view object) {
  plan.shared.error = errno;
  *fmt::format_to_n(plan.shared.action.data(), plan.shared.action.size() - 1, "{} {}", verb, object)
       .out = '\0';
  _exit(1);
}

void confine(const Plan& plan) {
  const Program& program = plan.program;
  for (const std::string& file : plan.cgroup_files) {
    const Fd members = open_file(file, O_WRONLY);
    if (!members || !write_all(members.get(), "0")) give_up(plan, "join", file);
  }
  bind_to_cpus(program.cpus);
  if (const auto& user = program.user) {
    if (setgroups(user->groups.size(), user->groups.data()) != 0 || setgid(user->gid) != 0 ||
        setuid(user->uid) != 0) {
      give_up(plan, "become", "the job's user");
    }
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != plan.parent) _exit(1);
  if (program.own_group) setpgid(0, 0);
  if (program.umask) umask(static_cast<mode_t>(*program.umask));
}

void redirect(const Plan& plan, int target) {
  const Stream& stream = plan.program.streams[static_cast<size_t>(target)];
  if (stream.path.empty()) {
    if (stream.fd >= 0) dup2(stream.fd, target);
    return;
  }
  // Opening a FIFO must not hang a parent that waits for the exec.
  const Fd file = open_file(stream.path, stream.flags | O_NONBLOCK | O_NOCTTY, 0666);
  if (!file || dup2(file.get(), target) < 0) give_up(plan, "open", stream.path);
  fcntl(target, F_SETFL, stream.flags & O_APPEND);
}

int become(void* argument) {
  const Plan& plan = *static_cast<const Plan*>(argument);
  const Program& program = plan.program;
  confine(plan);
  for (const int target : {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO}) redirect(plan, target);
  if (program.argv.empty()) _exit(write_all(STDERR_FILENO, program.note) ? 0 : 1);
  if (!program.directory.empty() && chdir(program.directory.c_str()) != 0)
    give_up(plan, "enter", program.directory);
  for (size_t i = 0; i < std::min(kLimits.size(), program.limits.size()); ++i) {
    rlimit limit{};
    getrlimit(kLimits[i], &limit);
    const rlim_t wanted = std::min(static_cast<rlim_t>(program.limits[i]), limit.rlim_max);
    if (std::exchange(limit.rlim_cur, wanted) != wanted) setrlimit(kLimits[i], &limit);
  }
  if (plan.pid_digits != nullptr)
    *std::to_chars(plan.pid_digits, plan.pid_digits + kPidDigits, getpid()).ptr = '\0';
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvp(plan.argv[0], plan.argv.data());
  plan.shared.in_exec = true;
  give_up(plan, "run", plan.argv[0]);
}

}  // namespace

std::vector<int64_t> soft_limits() {
  std::vector<int64_t> limits;
  for (const auto resource : kLimits) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limits.push_back(static_cast<int64_t>(limit.rlim_cur));
  }
  return limits;
}

void bind_to_cpus(const std::vector<int>& ids) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (const int cpu : ids) CPU_SET(static_cast<size_t>(cpu), &cpus);
  if (!ids.empty()) sched_setaffinity(0, sizeof cpus, &cpus);
}

Fd take_over_signals(int except) {
  sigset_t all;
  sigfillset(&all);
  if (except != 0) sigdelset(&all, except);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  return Fd(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
}

Starter::Starter()
    : shared_(static_cast<Shared*>(mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE,
                                        MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {}

Starter::~Starter() { munmap(shared_, sizeof(Shared)); }

Result<pid_t> Starter::start(const Program& program) {
  if (shared_ == MAP_FAILED) return os_failure("start a process");
  // execvp may copy the arguments onto the stack.
  constexpr size_t kStackBytes = size_t{64} << 10;
  stack_.resize(std::max(stack_.size(), kStackBytes + 2 * sizeof(char*) * program.argv.size()));
  shared_->error = 0;
  shared_->in_exec = false;
  Plan plan{program, *shared_, c_strings(program.argv), {}, nullptr, getpid()};
  for (const std::string& folder : program.cgroups)
    plan.cgroup_files.push_back(folder + "/cgroup.procs");
  std::vector<char*> variables = c_strings(program.environment);
  std::string pid_entry = program.pid_variable + "=" + std::string(kPidDigits, '0');
  if (!program.pid_variable.empty()) {
    plan.pid_digits = &pid_entry[program.pid_variable.size() + 1];
    variables.insert(variables.end() - 1, pid_entry.data());
  }
  // Sharing memory until the exec saves most of a fork's cost, but another user must not have it.
  const int flags = SIGCHLD | (program.user ? 0 : CLONE_VM | CLONE_VFORK);
  char** const own = std::exchange(environ, variables.data());
  const pid_t pid = clone(become, stack_.data() + stack_.size(), flags, &plan);
  environ = own;
  if (pid < 0) return os_failure("start a process");
  return pid;
}

std::optional<Starter::Trouble> Starter::trouble() const {
  if (shared_->error == 0) return std::nullopt;
  errno = shared_->error;
  return Trouble{os_failure(shared_->action.data()).error().cause,
                 shared_->in_exec ? shared_->error : 0};
}

}  // namespace hetq
