// Starts the one-machine engine in this process.
#pragma once

#include "engine/local/inventory.hpp"
#include "engine/local/paths.hpp"

namespace hetq {

struct DaemonOptions {
  std::string site_path;
  bool shared = false;  ///< It serves all users, and must be root.
  /// A client has started it, and reads its standard error until it listens: a Reply if it fails.
  bool on_demand = false;
  bool rehearsal = false;  ///< The site's nodes are stand-ins, and nothing is synced.
  Strings accounts;        ///< For a rehearsal.
};

/// Returns only if the daemon cannot start. "No" means that one is running already.
Status run_daemon(const LocalPaths& paths, const DaemonOptions& options);

}  // namespace hetq
