// Turns --on into engines.
#pragma once

#include <memory>
#include <vector>

#include "engine/engine.hpp"
#include "slurmtext/options.hpp"

namespace hetq {

struct Target {
  std::string name;  ///< As written in --on.
  std::unique_ptr<Engine> engine;
};

/// From --on and --site, else HETQ_ON and HETQ_SITE, else a script's #HETQ lines. The default is
/// Slurm wherever it is configured, even if it is unreachable: jobs must not land on a login node.
Result<std::vector<Target>> open_targets(const Settings& settings);
/// For a command that changes something.
Result<Target> open_one_target(const Settings& settings);

/// A path under examples/ that does not exist here names hetq's own example, wherever that is.
std::string or_example(const std::string& path);

/// --interval: how long to wait before a target is read again.
Result<Duration> read_interval(const Settings& settings, Duration usual);

/// What --on or HETQ_ON says; empty if neither does.
std::string named_targets(const Settings& settings);
/// The target as it shows itself, with no facts added.
Result<std::unique_ptr<Engine>> open_without_site(const std::string& name);

/// The site file that would add facts to this machine's Slurm; empty if there is none.
std::string own_site_path(const Settings& settings);
/// The site file for this machine's own engine; empty if there is none.
std::string local_site_path(const Settings& settings);

}  // namespace hetq
