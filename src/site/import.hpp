// Turns what Slurm says of a cluster into an inventory.
#pragma once

#include "model/cluster.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {

/// Where gres.conf and topology.conf may be. An empty path stands for no such file.
struct ConfFiles {
  std::string gres;
  std::string topology;
  FileReader read;
};

/// `slurm` is identified, and was read with its settings. What holds only for the moment, such as a
/// drain, is left out. What could not be carried over is among the result's warnings.
Result<Cluster> inventory_of(Cluster slurm, const ConfFiles& files);

void warn_of_unknown_models(Cluster& site);

/// The nodes that a gres.conf describes by itself: those that it names, or else "localhost".
Result<Cluster> nodes_of_gres_conf(const std::string& path, const FileReader& read_file);

/// `imported`, with all that an earlier site file knows and Slurm does not.
Cluster with_earlier_facts(Cluster imported, const Cluster& earlier);

}  // namespace hetq
