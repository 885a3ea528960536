// Slurm's commands, as of 22.05, on the local engine. hetq answers to their names.
#pragma once

#include <optional>

#include "model/text.hpp"

namespace hetq {

Strings slurm_command_names();

/// The exit status; nothing if `name` is not one of them.
std::optional<int> run_slurm_command(std::string_view name, const Strings& arguments);

}  // namespace hetq
