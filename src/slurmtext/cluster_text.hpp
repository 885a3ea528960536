// Builds a Cluster from Slurm's records. scontrol's output and slurm.conf share most keys.
#pragma once

#include "model/cluster.hpp"
#include "slurmtext/record.hpp"

namespace hetq {

struct ClusterRecords {
  std::vector<Record> nodes;  ///< NodeName may be a host list.
  std::vector<Record> partitions;
  std::vector<Record> node_sets;
  std::vector<Record> down_nodes;
  std::vector<Record> reservations;
  Record config;
  bool configured = false;     ///< They are from slurm.conf, not from scontrol.
  bool keep_settings = false;  ///< Also read what only an inventory needs.
};

/// The cluster has no catalogue yet, and its hardware is not identified.
Result<Cluster> read_cluster(const ClusterRecords& records);

/// Reads a partition's limits, defaults and who may use it, over what `partition` has.
Status read_partition_rules(const Record& record, Partition& partition);

/// Adds a list of generic resources to the hardware. GPUs get a set for each type.
Status add_gres(std::string_view text, Hardware& hardware);

/// The fields that read_associations() expects of `sacctmgr -nP show user NAME withassoc`.
inline constexpr std::string_view kAssociationFormat =
    "format=Cluster,DefaultAccount,Account,Partition,DefaultQOS";

/// From 23.02, a partition's account list covers the accounts below those that it names, and holds
/// only where associations are enforced.
bool has_account_trees(const Record& config);

/// Adds the user's accounts to each partition's list that names one of their ancestors. `text` is
/// from `sacctmgr -nP show association user= format=Account,ParentName`.
void read_account_tree(std::string_view text, Cluster& cluster);

/// Fills in the user's accounts on that cluster.
void read_associations(std::string_view text, std::string_view cluster, User& user);

}  // namespace hetq
