// The commands that run the one-machine engine: daemon, rehearse and slurm-path.
#pragma once

#include "cli/invocation.hpp"

namespace hetq {

std::vector<OptionSpec> daemon_options();
Result<int> daemon_command(const Invocation& call);
Result<int> rehearse_command(const Invocation& call);
/// Becomes hetq-serve, so that no other command loads an HTTP library.
Result<int> serve_command(const Invocation& call);
Result<int> slurm_path_command(const Invocation& call);

}  // namespace hetq
