// The keys of node and partition lines that hetq only carries, from an import back to slurm.conf.
#pragma once

#include "model/cluster.hpp"
#include "slurmtext/record.hpp"

namespace hetq {

/// With `configured`, the record is from slurm.conf. scontrol also prints defaults and the state of
/// the moment, which are left out.
SlurmSettings kept_node_settings(const Record& record, const Hardware& hardware, bool configured);
SlurmSettings kept_partition_settings(const Record& record, const Record& config, bool configured);

/// Whether the site file has a key of its own that says the same.
bool has_own_key(std::string_view slurm_key);

/// Each node's own. Addresses, host names and ports are lists, in the order of the names.
Result<std::vector<SlurmSettings>> spread_settings(const SlurmSettings& settings,
                                                   const Strings& names);
/// Equal for nodes that can share a line.
std::string sharing_key(const SlurmSettings& settings);
/// The inverse of spread_settings(), for such nodes.
SlurmSettings gather_settings(const std::vector<const Node*>& nodes);

/// "Key=Value Key=Value".
std::string settings_text(const SlurmSettings& settings);

/// With those that Slurm keeps for itself.
int configured_cpus(const Node& node);

}  // namespace hetq
