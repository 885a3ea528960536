// A job as the user wrote it, and the plain Slurm command that submits it.
#pragma once

#include <optional>

#include "model/request.hpp"
#include "slurmtext/flags.hpp"
#include "slurmtext/script.hpp"

namespace hetq {

struct Submission {
  SlurmCommand command = SlurmCommand::kSbatch;
  /// The options of each component, from script, environment and flags, the strongest last. Only
  /// a heterogeneous job has more than one.
  std::vector<Settings> components;
  std::vector<Request> requests;  ///< What each component asks for.
  Strings operands;               ///< The script or the program, and its arguments.
  std::optional<Script> script;
  bool script_from_stdin = false;
  std::string program;  ///< A binary that stood in the script's place, and is now in a --wrap.
  bool starts_afresh = false;  ///< hetq has set --export so that it inherits nothing.
  /// Set where Slurm reads options that hetq cannot, such as #PBS lines: it names them.
  std::string opaque;

  [[nodiscard]] const Settings& settings() const { return components.front(); }
  [[nodiscard]] bool has(std::string_view option) const {
    return find_setting(settings(), option) != nullptr;
  }
  /// As written, or as Slurm would name it.
  [[nodiscard]] std::string job_name() const;
  [[nodiscard]] std::string default_name() const;
  /// Where the job runs, as written.
  [[nodiscard]] std::string directory() const {
    return has("chdir") ? value_of(settings(), "chdir") : ".";
  }
  /// Whether sbatch must be given the script's text, because it could not use the file.
  [[nodiscard]] bool pipes_script() const {
    return script && (script->cleaned || script_from_stdin);
  }
};

/// The same job, for an sbatch that cannot read the script's file.
Submission with_piped_script(Submission submission);

/// The sbatch or srun command: the user's flags as written, then those that make the first
/// component's request into `request`.
Strings slurm_command(const Submission& submission, const Request& request);

/// That command as one line that a shell can run.
std::string slurm_command_line(const Submission& submission, const Request& request);

}  // namespace hetq
