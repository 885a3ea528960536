// Workload profiles as TOML: the built-in file, and [[workload]] entries in a site file.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

class TomlTable;

/// The built-in profiles, with the site's in their places or after them.
Result<std::vector<Workload>> workloads_of(const Cluster& site);

/// Adds an entry to the site's own. One whose name exists changes only the keys that it gives.
Status add_workload_entry(TomlTable entry, Cluster& site);

/// The facts that an entry starts from: those of the profile with its name, or the one it is
/// `like`.
Workload workload_base(const Workload& entry, const std::vector<Workload>& earlier);

}  // namespace hetq
