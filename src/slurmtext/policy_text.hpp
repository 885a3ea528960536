// A cluster's scheduling policy, from its configuration and its accounting tables.
#pragma once

#include "model/policy.hpp"
#include "slurmtext/record.hpp"

namespace hetq {

/// From slurm.conf or `scontrol show config`. A value that cannot be read keeps its default.
Policy read_policy(const Record& config);

/// The arguments with which each table is asked for. Each is read by its header, so a saved one
/// may have other columns.
Strings qos_command();
Strings associations_command(const std::string& cluster);
Strings usage_command();

void read_qos_table(std::string_view text, Policy& policy);
void read_association_table(std::string_view text, Policy& policy);
/// sshare's, for the associations that the policy has.
void read_usage_table(std::string_view text, Policy& policy);

}  // namespace hetq
