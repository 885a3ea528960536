// The files of a snapshot: Slurm's own output, under fixed names.
#pragma once

#include <map>

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

namespace saved {
inline constexpr const char* kVersion = "version.txt";
inline constexpr const char* kNow = "now.txt";
inline constexpr const char* kNodes = "scontrol-show-node.txt";
inline constexpr const char* kPartitions = "scontrol-show-partition.txt";
inline constexpr const char* kJobs = "scontrol-show-job.txt";
inline constexpr const char* kReservations = "scontrol-show-reservation.txt";
inline constexpr const char* kConfig = "scontrol-show-config.txt";
inline constexpr const char* kHistory = "sacct.txt";
inline constexpr const char* kQos = "sacctmgr-show-qos.txt";
inline constexpr const char* kAssociations = "sacctmgr-show-association.txt";
inline constexpr const char* kUsage = "sshare.txt";
inline constexpr const char* kGres = "gres.conf";
inline constexpr const char* kTopology = "topology.conf";
inline constexpr const char* kSite = "site.toml";
inline constexpr const char* kSpeeds = "speeds.csv";
}  // namespace saved

using Snapshot = std::map<std::string, std::string>;  ///< Texts by file name.

inline constexpr std::string_view kSnapshotVersion = "hetq-snapshot 1\n";

/// A snapshot that was put together by hand has no version, and is of the first.
Status check_snapshot_version(std::string_view text);

/// Gives users and jobs numbered names, the same in every file, and drops paths, comments and other
/// free text. An account, group or QOS that is named after a user is renamed too.
Status anonymise(Snapshot& snapshot);

}  // namespace hetq
