// What `scontrol show` prints.
#pragma once

#include "cli/slurm/command.hpp"

namespace hetq::slurm {

/// `kind` may be cut short, as in "part". An empty `name` is not the same as none.
Result<int> show(const std::string& kind, const std::optional<std::string>& name,
                 const Arguments& arguments, const Client& client);

/// Whether `word` is `full` in any case, or its beginning of at least `least` letters.
bool abbreviates(std::string_view word, std::string_view full, size_t least = 1);

}  // namespace hetq::slurm
