// Calls to Slurm's own commands, whose text is stable from 22.05 to 26.05.
#pragma once

#include "engine/engine.hpp"
#include "slurmtext/job_text.hpp"

namespace hetq {

/// Runs them here, or on a host that is reached by ssh.
class SlurmCommands {
 public:
  explicit SlurmCommands(std::optional<Remote> remote) : remote_(std::move(remote)) {}

  [[nodiscard]] const Remote* remote() const { return remote_ ? &*remote_ : nullptr; }
  [[nodiscard]] std::string user() const;

  [[nodiscard]] Result<std::vector<CommandOutput>> run_all(
      const std::vector<Command>& commands) const;
  [[nodiscard]] Result<CommandOutput> run(Command command) const;
  /// A command that changes something. If Slurm refuses, the answer is no, with that remedy.
  [[nodiscard]] Status change(Strings argv, std::string remedy) const;

 private:
  std::optional<Remote> remote_;
};

/// A call with a time-out, and without the variables by which users change what it prints.
Command slurm_query(Strings argv);

/// Of a "node", "partition" or "reservation" each, on one line.
Command show_records(const std::string& kind);
Command show_config();
Command squeue(const JobQuery& query, const Strings& filters);

/// For jobs without their steps.
Command sacct(const JobQuery& query, const Strings& filters);

/// The failure that a call's output amounts to, if any.
Status check_call(const Command& command, const CommandOutput& output);

/// Whether a command's error text says that Slurm is out of reach, not that it refuses.
bool says_unreachable(std::string_view error);

/// Whether it says that the machine has Slurm's commands, but is in no cluster.
bool says_unconfigured(std::string_view error);

/// Slurm's error lines, without the command's name and "error:" before each.
std::string slurm_complaint(std::string_view error);

/// The slurm.conf that Slurm's commands would read; empty if there is none to be seen.
std::string slurm_conf_path();

/// Whether this machine is set up as part of a Slurm cluster, reachable or not.
bool slurm_is_configured();

}  // namespace hetq
