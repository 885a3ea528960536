#include "engine/local/client/rehearsal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "engine/local/client/client.hpp"
#include "engine/local/environment.hpp"
#include "sys/host.hpp"
#include "sys/process_table.hpp"
#include "sys/starter.hpp"

namespace hetq {
namespace {

/// Until the pipe closes. The first daemon's standard error is `report`.
void keep_daemon(const Strings& argv, const Strings& environment, const Fd& lifeline, Fd report) {
  const Fd signals = take_over_signals();
  pid_t daemon = spawn_self(argv, {-1, -1, report.get()}, environment).value_or(-1);
  report = Fd();
  for (std::array<pollfd, 2> events = {{{lifeline.get(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
       poll(events.data(), events.size(), -1) < 0 || events[0].revents == 0;) {
    signalfd_siginfo info{};
    if (read(signals.get(), &info, sizeof info) < 0) continue;
    for (pid_t pid = 0; (pid = waitpid(-1, nullptr, WNOHANG)) > 0;) {
      if (pid != daemon || poll(events.data(), 1, 50) != 0) continue;
      daemon = spawn_self(argv, {-1, -1, -1}, environment).value_or(-1);
    }
  }
}

[[noreturn]] void be_janitor(const std::string& folder, const Strings& argv,
                             const Strings& environment, const Fd& lifeline, Fd report) {
  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Fd null = open_file("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), fd);
  keep_daemon(argv, environment, lifeline, std::move(report));
  for (pid_t reaped = 0; reaped >= 0; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    for (const pid_t pid : ProcessTable().below(getpid())) kill(pid, SIGKILL);
    while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
  }
  remove_tree(folder);
  _exit(0);
}

/// Nothing that points at a real cluster, or at a job on one, is passed on.
Strings rehearsal_environment(const std::string& folder, const std::string& site_name) {
  Strings environment = current_environment();
  std::erase_if(environment, [](const std::string& entry) {
    const std::string_view name = cut(entry, '=').first;
    return (name.starts_with("SLURM") && name != "SLURM_TIME_FORMAT") || name == kKeeperVariable ||
           name == "HETQ_SITE";
  });
  set_variable(environment, "PATH", fmt::format("{}/bin:{}", folder, env_value("PATH")));
  set_variable(environment, "HETQ_HOME", folder);
  set_variable(environment, "HETQ_ON", "local");
  set_variable(environment, kRehearsalVariable, site_name);
  // A real Slurm command that is called by its full path then fails, and reaches no cluster.
  set_variable(environment, "SLURM_CONF", "/dev/null");
  return environment;
}

Status link_commands(const std::string& bin, Strings names) {
  HETQ_TRY(make_private_folder(bin));
  const std::string program = real_path("/proc/self/exe");
  names.emplace_back("hetq");
  for (const std::string& name : names) {
    if (symlink(program.c_str(), fmt::format("{}/{}", bin, name).c_str()) != 0)
      return os_failure("make a link in " + bin);
  }
  return {};
}

Result<int> run_to_end(const Strings& command, const Strings& environment) {
  const Fd signals = take_over_signals(SIGTSTP);
  Starter starter;
  const pid_t child = HETQ_TRY(starter.start({.argv = command, .environment = environment}));
  if (const auto trouble = starter.trouble())
    return bad_input(trouble->cause, "Check the command after --.");
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    pollfd event{signals.get(), POLLIN, 0};
    signalfd_siginfo info{};
    if (poll(&event, 1, -1) < 0 || read(signals.get(), &info, sizeof info) < 0) continue;
    // The terminal has sent its own signals to the command already.
    if (info.ssi_signo == SIGHUP || (info.ssi_signo != SIGCHLD && info.ssi_code != SI_KERNEL))
      kill(child, static_cast<int>(info.ssi_signo));
  }
  return shell_status(status);
}

}  // namespace

Result<int> rehearse(const Rehearsal& rehearsal) {
  const std::string site = real_path(rehearsal.site);
  const std::string text = is_folder(site) ? "" : HETQ_TRY(read_file(rehearsal.site));
  const Cluster cluster =
      HETQ_TRY(make_inventory({{}, rehearsal.site, text, true, rehearsal.accounts})).cluster;
  std::string folder = real_path(env_value("TMPDIR").empty() ? "/tmp" : env_value("TMPDIR")) +
                       "/hetq-rehearsal-XXXXXX";
  auto [report, report_end] = HETQ_TRY(make_pipe());
  auto [lifeline_end, lifeline] = HETQ_TRY(make_pipe());
  if (mkdtemp(folder.data()) == nullptr) return os_failure("create " + folder);
  const Strings environment = rehearsal_environment(folder, cluster.name);
  // A pipe can be read only once.
  const std::string copy = is_folder(site) || is_regular_file(site) ? site : folder + "/site";
  const Strings daemon = {"hetq", "daemon", "--on-demand",
                          "--rehearsal=" + join(rehearsal.accounts, ","), "--site=" + copy};
  Status ready = link_commands(folder + "/bin", rehearsal.slurm_commands);
  if (ready && copy != site) ready = replace_file(copy, text);
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t janitor = ready ? fork() : -1;
  if (janitor == 0) {
    lifeline = Fd();
    be_janitor(folder, daemon, environment, lifeline_end, std::move(report_end));
  }
  report_end = Fd();
  if (ready)
    ready = janitor > 0 ? read_start_report(report.get()) : Status(os_failure("start a process"));
  if (ready) rehearsal.ready(cluster);
  Result<int> status = ready ? run_to_end(rehearsal.command, environment) : Failure(ready.error());
  lifeline = Fd();
  janitor > 0 ? void(waitpid(janitor, nullptr, 0)) : remove_tree(folder);
  return status;
}

}  // namespace hetq
