// The options of sbatch, srun and salloc.
#pragma once

#include "slurmtext/options.hpp"

namespace hetq {

enum class SlurmCommand { kSbatch, kSrun, kSalloc };
std::string_view command_name(SlurmCommand command);

/// What the one-machine engine does with an option.
enum class LocalUse {
  kHonoured,
  kHint,     ///< Ignored with a notice: the job's result does not depend on it.
  kRefused,  ///< It would change the result.
};

/// Slurm's options for that command and hetq's own. Unknown ones are kept: sites add theirs.
OptionRules job_option_rules(SlurmCommand command);

/// Whether the option is hetq's, and so never goes to Slurm.
bool is_own_option(std::string_view name);
/// Slurm's --batch names features, and its --context an SELinux one. With a number, they become
/// hetq's --batch-size and --context-length.
void claim_model_options(Settings& settings);
LocalUse local_use(std::string_view name, SlurmCommand command);
/// Whether an unknown option is a slip for one of Slurm's, rather than a site's own.
bool looks_misspelt(const Setting& setting, SlurmCommand command);

/// The settings that SBATCH_* or SLURM_* variables make. `environment` holds NAME=VALUE entries.
Settings environment_settings(const Strings& environment, SlurmCommand command);

}  // namespace hetq
