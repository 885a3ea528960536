#include "engine/local/daemon/daemon.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "engine/local/daemon/server.hpp"
#include "engine/local/environment.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"
#include "sys/starter.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace {

/// Returns the lock, which one daemon at a time can hold.
Result<Fd> claim_folder(const LocalPaths& paths, bool shared) {
  umask(022);
  HETQ_TRY(make_private_folder(paths.folder));
  umask(077);
  HETQ_TRY(make_private_folder(paths.keepers()));
  Fd lock = open_file(paths.lock(), O_RDWR | O_CREAT);
  if (!lock) return os_failure("open " + paths.lock());
  if (lockf(lock.get(), F_TLOCK, 0) != 0) {
    if (errno != EACCES && errno != EAGAIN) return os_failure("lock " + paths.lock());
    return answer_no("a daemon is running already",
                     "`hetq daemon --stop` ends it; its jobs carry on.");
  }
  for (const std::string& folder : {paths.folder, paths.keepers()}) {
    struct stat info{};
    if (stat(folder.c_str(), &info) != 0 || info.st_uid != getuid())
      return engine_failure(folder + " belongs to another user",
                            "Set HETQ_HOME to a folder of your own.");
    if (chmod(folder.c_str(), shared ? 0711 : 0700) != 0) return os_failure("protect " + folder);
  }
  return lock;
}

/// A daemon that a job's command starts must not keep that job's CPUs and identity.
void leave_job() {
  if (env_value(kKeeperVariable).empty()) return;
  cpu_set_t all;
  std::memset(&all, 0xFF, sizeof all);
  sched_setaffinity(0, sizeof all, &all);
  unsetenv(kKeeperVariable);
}

Surroundings surroundings(const Inventory& inventory, const DaemonOptions& options,
                          Strings& problems) {
  Surroundings where{.cluster = inventory.cluster.name,
                     .grace = inventory.cluster.grace,
                     .shared = options.shared,
                     .rehearsal = options.rehearsal,
                     .real_vendors = inventory.real_vendors,
                     .stand_in_vendors = inventory.stand_in_vendors};
  if (!options.shared) return where;
  where.cgroups = find_cgroup_roots();
  if (where.cgroups.memory.empty())
    problems.emplace_back(
        "no memory cgroup can be made here, so jobs' memory is counted but not limited");
  bool all_known = true;
  for (const Unit& unit : inventory.gpus.front()) {
    all_known &= !unit.device.files.empty() || !is_watchable(unit.device);
    for (const std::string& file : unit.device.files) add_unique(where.denied_devices, file);
  }
  if (!all_known || (where.cgroups.devices.empty() && !where.denied_devices.empty())) {
    problems.push_back(fmt::format("{}, so GPUs are hidden from other jobs but not closed to them",
                                   all_known ? "no device cgroup can be made here"
                                             : "the driver does not name the GPUs' device files"));
    where.cgroups.devices.clear();
  }
  return where;
}

Status serve(const LocalPaths& paths, const DaemonOptions& options) {
  if (options.shared && getuid() != 0)
    return bad_input("only root can serve all users", "Use systemd, or sudo.");
  close_other_fds();
  Fd signals = take_over_signals();
  prctl(PR_SET_NAME, kDaemonName);
  leave_job();
  raise_file_limit();
  const Fd lock = HETQ_TRY(claim_folder(paths, options.shared));
  Setup setup{.machine = options.rehearsal ? rehearsal_host() : discover_machine(options.shared),
              .site_path = options.site_path,
              .rehearsal = options.rehearsal,
              .accounts = options.accounts};
  if (!options.site_path.empty() && !is_folder(options.site_path))
    setup.site_text = HETQ_TRY(read_file(options.site_path));
  Inventory inventory = HETQ_TRY(make_inventory(setup));
  const Surroundings where = surroundings(inventory, options, setup.limitations);
  const Hardware& hardware = *inventory.cluster.nodes.front().hardware;
  Strings lines = {fmt::format("serving {} and {} to {} at {}", counted(hardware.cpus, "CPU"),
                               counted(hardware.gpu_count(), "GPU"),
                               options.shared ? "all users" : user_name(), paths.socket())};
  for (const Strings& more : {setup.machine.problems, setup.limitations})
    lines.insert(lines.end(), more.begin(), more.end());
  if (chdir("/") != 0) return os_failure("enter /");
  Loop loop;
  Server server(loop, paths, std::move(setup), std::move(inventory),
                HETQ_TRY(Store::open(paths.database(), !options.rehearsal)), where);
  HETQ_TRY(server.recover());
  Fd listener = HETQ_TRY(listen_at(paths.socket()));
  if (options.on_demand) {
    // This closes the pipe on which the client waits for the daemon to be ready.
    const Fd file = open_file(paths.log(), O_WRONLY | O_CREAT | O_APPEND);
    dup2(file ? file.get() : STDOUT_FILENO, STDERR_FILENO);
  }
  for (const std::string& line : lines) log_line(line);
  loop.on_signal(std::move(signals), [&](int number) {
    if (number == SIGTERM || number == SIGINT || number == SIGHUP) loop.stop();
  });
  server.open(std::move(listener), options.on_demand && !options.shared && !options.rehearsal);
  loop.run();
  server.sync();
  unlink(paths.socket().c_str());
  // Stopping is as safe as being killed, so nothing is taken down: a driver may still be being
  // read.
  _exit(0);
}

}  // namespace

Status run_daemon(const LocalPaths& paths, const DaemonOptions& options) {
  Status served = serve(paths, options);
  if (!options.on_demand) return served;
  write_all(STDERR_FILENO, encode(Reply{.error = served.error()}));
  return {};
}

}  // namespace hetq
