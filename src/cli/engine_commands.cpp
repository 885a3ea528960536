#include "cli/engine_commands.hpp"

#include <unistd.h>

#include "app/json.hpp"
#include "cli/slurm/slurm_commands.hpp"
#include "engine/local/client/client.hpp"
#include "engine/local/client/rehearsal.hpp"
#include "engine/local/daemon/daemon.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace hetq {

std::vector<OptionSpec> daemon_options() {
  // The last three are for hetq's own use.
  return {{"stop"},
          {"personal"},
          {"on-demand", 0, Arity::kNone, true},
          {"rehearsal", 0, Arity::kRequired, true},
          {"relay", 0, Arity::kNone, true}};
}

Result<int> daemon_command(const Invocation& call) {
  HETQ_TRY(no_operands(call));
  const std::string site = local_site_path(call.settings);
  const Client client(site);
  if (call.has("relay")) {
    HETQ_TRY(relay_call(client));
  } else if (call.has("stop")) {
    if (!HETQ_TRY(client.stop())) say("hetq: no daemon is running");
  } else {
    const bool on_demand = call.has("on-demand");
    const bool shared =
        on_demand ? client.paths().is_shared() : getuid() == 0 && !call.has("personal");
    if (!shared && client.paths().is_shared() && env_value("HETQ_HOME").empty())
      return bad_input("this machine has a daemon for all its users",
                       "Use that, or set HETQ_HOME for a queue of your own.");
    HETQ_TRY(run_daemon(
        shared ? LocalPaths::for_everyone() : client.paths(),
        {site, shared, on_demand, call.has("rehearsal"), split_list(call.value("rehearsal"))}));
  }
  return 0;
}

Result<int> rehearse_command(const Invocation& call) {
  if (call.operands.empty())
    return bad_input("rehearse takes a site",
                     "Give a site file such as examples/cosma.toml, a slurm.conf or a snapshot.");
  Strings command(call.operands.begin() + 1, call.operands.end());
  const bool interactive = command.empty();
  if (interactive) command = {env_value("SHELL").empty() ? "/bin/sh" : env_value("SHELL")};
  const auto ready = [&](const Cluster& cluster) {
    if (call.has("quiet")) return;
    say(fmt::format(
        "hetq: rehearsing {}. Its nodes are stand-ins on this machine, with no GPU behind them.{}",
        cluster.name, interactive ? " `exit` ends it." : ""));
  };
  return rehearse({or_example(call.operands.front()), split_list(call.value("accounts")), command,
                   slurm_command_names(), ready});
}

Result<int> serve_command(const Invocation& call) {
  HETQ_TRY(no_operands(call));
  Strings argv = {installed_part({"hetq-serve", "../libexec/hetq/hetq-serve"})};
  if (argv[0].empty())
    return engine_failure("hetq-serve is not installed beside hetq", "Install all of hetq.");
  for (const Setting& setting : call.settings)
    argv.push_back(fmt::format("--{}={}", setting.name, setting.value));
  exec_program(argv, current_environment());
  return os_failure("run " + argv[0]);
}

Result<int> slurm_path_command(const Invocation& call) {
  HETQ_TRY(no_operands(call));
  const std::string folder = slurm_commands_folder();
  if (folder.empty())
    return engine_failure("the folder of Slurm's commands is not beside hetq",
                          "Install hetq with `cmake --install`.");
  print(call.has("json") ? object_json({{"path", folder}}) : folder + "\n");
  return 0;
}

}  // namespace hetq
