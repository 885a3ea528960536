// A throwaway engine whose nodes are stand-ins for a site's, for as long as one command runs.
//
// A janitor process starts the daemon, and starts it again if it dies. It learns of the command's
// end through a pipe, which closes even if hetq is killed; it then kills every job and removes the
// rehearsal's folder.
#pragma once

#include <functional>

#include "model/cluster.hpp"

namespace hetq {

struct Rehearsal {
  std::string site;  ///< A site file, a slurm.conf or a snapshot folder.
  Strings accounts;  ///< Empty for all the site's.
  Strings command;
  Strings slurm_commands;  ///< The names to put on its PATH.
  /// Called when the engine is ready, before the command starts.
  std::function<void(const Cluster&)> ready;
};

/// Returns the command's exit status.
Result<int> rehearse(const Rehearsal& rehearsal);

}  // namespace hetq
