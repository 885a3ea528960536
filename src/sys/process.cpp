#include "sys/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "sys/host.hpp"

namespace hetq {
namespace {

using SteadyTime = std::chrono::time_point<std::chrono::steady_clock, std::chrono::milliseconds>;

SteadyTime steady_now() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now());
}

/// No signal is blocked in it. `flags` are those of posix_spawnattr_setflags.
Result<pid_t> spawn_program(const std::string& program, const Strings& argv,
                            const std::vector<int>& fds, const Strings& environment, int flags) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::vector<Fd> copies;  // Above every target, so that placing one cannot overwrite another.
  for (int target = 0; target < std::ssize(fds); ++target) {
    const int fd = fds[static_cast<size_t>(target)];
    if (fd < 0) {
      posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    } else {
      copies.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, fds.size()));
      posix_spawn_file_actions_adddup2(&actions, copies.back().get(), target);
    }
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, static_cast<short>(flags | POSIX_SPAWN_SETSIGMASK));
  pid_t pid = -1;
  const int error = posix_spawnp(&pid, program.c_str(), &actions, &attributes,
                                 c_strings(argv).data(), c_strings(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  errno = error;
  if (error != 0) return os_failure("run " + argv[0]);
  return pid;
}

struct Child {
  const Command* command = nullptr;
  pid_t pid = -1;
  std::array<Fd, 2> pipes;  ///< Standard output and error, each until it ends.
  SteadyTime deadline;
  CommandOutput output;
};

Result<Child> spawn(const Command& command) {
  Child child{.command = &command, .deadline = steady_now() + command.timeout};
  // A file in memory, unlike a pipe, never blocks the writer.
  const Fd input(memfd_create("input", MFD_CLOEXEC));
  if (!input || !write_all(input.get(), command.input)) return os_failure("buffer input");
  lseek(input.get(), 0, SEEK_SET);
  std::array<Fd, 2> write_ends;
  for (size_t i = 0; i < 2; ++i) std::tie(child.pipes[i], write_ends[i]) = HETQ_TRY(make_pipe());
  const std::vector<int> streams = {input.get(), write_ends[0].get(), write_ends[1].get()};
  child.pid =
      HETQ_TRY(spawn_program(command.argv[0], command.argv, streams, command.environment, 0));
  return child;
}

void read_pipe(Child& child, size_t which) {
  std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t count =
      TEMP_FAILURE_RETRY(read(child.pipes[which].get(), buffer.data(), buffer.size()));
  if (count <= 0) {
    child.pipes[which] = Fd();
    return;
  }
  if (child.output.out.size() + child.output.err.size() + static_cast<size_t>(count) >
      kMaxOutputBytes) {
    kill(child.pid, SIGKILL);
    child.pipes = {};
    child.output = {.err = fmt::format("it wrote more than {} MiB", kMaxOutputBytes >> 20),
                    .too_long = true};
    return;
  }
  (which == 0 ? child.output.out : child.output.err)
      .append(buffer.data(), static_cast<size_t>(count));
  if (which == 0 && child.command->on_output) child.command->on_output(child.output.out);
}

/// Waits for output once. Returns false when no pipe is left open.
bool pump(std::vector<Child>& children) {
  std::vector<pollfd> polled;
  SteadyTime wake = steady_now() + std::chrono::hours(1);
  for (Child& child : children) {
    if ((child.pipes[0] || child.pipes[1]) && steady_now() >= child.deadline) {
      kill(child.pid, SIGKILL);
      child.pipes = {};
      child.output.timed_out = true;
    }
    if (child.pipes[0] || child.pipes[1]) wake = std::min(wake, child.deadline);
    for (const Fd& pipe : child.pipes) polled.push_back({pipe.get(), POLLIN, 0});
  }
  if (std::ranges::all_of(polled, [](const pollfd& entry) { return entry.fd < 0; })) return false;
  poll(polled.data(), polled.size(),
       static_cast<int>(std::max<int64_t>(0, (wake - steady_now()).count())));
  for (size_t i = 0; i < polled.size(); ++i) {
    if (polled[i].revents != 0) read_pipe(children[i / 2], i % 2);
  }
  return true;
}

/// A child may close its pipes and hang, and one that hangs in a driver may not die of SIGKILL.
int await_exit(Child& child) {
  using std::chrono::microseconds;
  constexpr std::chrono::milliseconds kTimeToDie{200};
  int status = SIGKILL;
  for (microseconds pause(10); waitpid(child.pid, &status, WNOHANG) == 0;
       pause = std::min(2 * pause, microseconds(50'000))) {
    if (steady_now() >= child.deadline && !std::exchange(child.output.timed_out, true))
      kill(child.pid, SIGKILL);
    if (steady_now() >= child.deadline + kTimeToDie) break;
    std::this_thread::sleep_for(pause);
  }
  return status;
}

}  // namespace

Result<std::vector<CommandOutput>> run_commands(const std::vector<Command>& commands) {
  std::vector<Child> children;
  for (const Command& command : commands) children.push_back(HETQ_TRY(spawn(command)));
  while (pump(children)) {
  }
  std::vector<CommandOutput> outputs;
  for (Child& child : children) {
    const int status = await_exit(child);
    child.output.status = shell_status(child.output.too_long ? SIGKILL : status);
    outputs.push_back(std::move(child.output));
  }
  return outputs;
}

Result<CommandOutput> run_command(Command command) {
  return std::move(HETQ_TRY(run_commands({std::move(command)})).front());
}

void exec_program(const Strings& argv, const Strings& environment) {
  std::vector<char*> variables = c_strings(environment);
  char** const own = std::exchange(environ, variables.data());
  execvp(argv[0].c_str(), c_strings(argv).data());
  environ = own;
}

std::string find_on_path(const std::string& name, int mode) {
  const std::string path = env_value("PATH");
  for (const std::string_view folder : split(path, ':')) {
    std::string candidate = std::string(folder.empty() ? "." : folder) + "/" + name;
    if (access(candidate.c_str(), mode) == 0 && !is_folder(candidate)) return candidate;
  }
  return "";
}

int shell_status(int wait_status) {
  constexpr int kSignalled = 128;
  return WIFSIGNALED(wait_status) ? kSignalled + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void close_other_fds() {
  for (const std::string& name : list_folder("/proc/self/fd")) {
    const auto fd = static_cast<int>(to_integer(name).value_or(0));
    if (fd > STDERR_FILENO) close(fd);
  }
}

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Result<pid_t> spawn_self(const Strings& argv, const std::vector<int>& fds,
                         const Strings& environment) {
  return spawn_program("/proc/self/exe", argv, fds, environment,
                       POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
}

void raise_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace hetq
