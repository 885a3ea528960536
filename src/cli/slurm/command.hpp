// What Slurm's commands have in common. Each fails with status 1, after "NAME: error: CAUSE".
#pragma once

#include "cli/invocation.hpp"
#include "engine/local/client/client.hpp"

namespace hetq::slurm {

/// The release whose behaviour they follow.
inline constexpr std::string_view kVersion = "22.05.8";
/// How long squeue and scontrol show a job after its end.
inline constexpr Duration kMinJobAge{300};

struct Arguments : Invocation {
  std::string_view command;

  /// Whether the option is absent or lists `item`.
  [[nodiscard]] bool admits(std::string_view option, std::string_view item) const;
};

struct Command {
  std::string_view name;
  std::string_view usage;
  std::vector<OptionSpec> options;
  /// Options that a variable NAME_OPTION may set, in capitals.
  Strings from_environment;
  Result<int> (*run)(const Arguments&, const Client&) = nullptr;
};

Command squeue();
Command sinfo();
Command scontrol();
Command scancel();
Command sacct();
Command sacctmgr();
Command sshare();
Command noderes();

/// sbatch, srun and salloc, whose options are a job's.
Result<int> launch(SlurmCommand command, const Strings& arguments, const Client& client);

/// Prints the help or the version if the settings ask for it, and returns whether they did.
bool print_about(const Settings& settings, std::string_view usage,
                 const std::vector<OptionSpec>& options);

/// As SLURM_TIME_FORMAT says.
std::string time_text(std::optional<Time> time, std::string_view otherwise);
/// The line above a long listing.
std::string date_line();
/// `text`, or Slurm's word for nothing.
std::string or_null(const std::string& text);
/// From a list such as "12,13_4,14.0". Steps are left off.
Result<std::vector<JobId>> job_ids(const std::string& list);
/// The options of --user, which may be numbers, as names.
Strings user_names(const std::string& list);

}  // namespace hetq::slurm
