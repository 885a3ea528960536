// Between sbatch's options and the keys of `scontrol update`, both ways.
#pragma once

#include "slurmtext/options.hpp"

namespace hetq {

/// The options that can be changed after submission.
Strings changeable_options();

/// "TimeLimit=30" for --time=30.
Result<std::string> update_key(const Setting& setting);

/// "--time=30" for "TimeLimit=30". Keys are in any case, and may be cut short as far as is clear.
/// Empty for a key that is not known.
std::string update_flag(std::string_view key, std::string_view value);

}  // namespace hetq
