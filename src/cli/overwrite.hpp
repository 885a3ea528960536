// Writes generated files, and shows what would change before it overwrites any.
#pragma once

#include "cli/invocation.hpp"
#include "site/slurm_files.hpp"

namespace hetq {

/// --output, --yes and --dry-run.
std::vector<OptionSpec> with_output_options(std::vector<OptionSpec> options);

/// Each file's name is its path. Where one is there already and differs, nothing is written without
/// --yes or a yes at the terminal. Returns the paths that it has changed.
Result<Strings> write_after_diff(const std::vector<GeneratedFile>& files, const Invocation& call);

}  // namespace hetq
