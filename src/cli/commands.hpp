// hetq's commands. Each reads its options, calls a use case, and prints the answer.
#pragma once

#include "model/error.hpp"
#include "slurmtext/options.hpp"

namespace hetq {

/// Returns the exit status. `arguments` are those after the program's name.
Result<int> dispatch(Strings arguments);

Strings command_names();
OptionRules options_of_command(std::string_view name);

}  // namespace hetq
