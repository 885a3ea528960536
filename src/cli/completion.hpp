// What Tab offers. The scripts in packaging/completion only hand the line to this.
#pragma once

#include "model/cluster.hpp"
#include "slurmtext/options.hpp"

namespace hetq {

/// A command line as far as the cursor, as a shell would split it. Nothing in it is expanded.
struct TypedLine {
  Strings words;  ///< The last is the one that is being typed, and may be empty.
  bool in_quotes = false;
};
TypedLine split_typed(std::string_view line);

/// Whole words that could take the last one's place. `cluster_for` is called only if it matters.
Strings completions(const Strings& words,
                    const std::function<Result<Cluster>(const Settings&)>& cluster_for);

/// `arguments` are the shell's name, the line and, from bash, the part of it that bash will
/// replace.
Result<int> complete_command(const Strings& arguments);

}  // namespace hetq
