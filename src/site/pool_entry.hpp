// A site file's [[pool]] entries. Private to site/.
#pragma once

#include "model/cluster.hpp"
#include "site/toml_table.hpp"

namespace hetq {

/// Errors stay in `entry`. Its hosts are not known yet.
Pool read_pool_entry(TomlTable& entry);

/// Once the nodes have been read.
Status check_pool_hosts(const Pool& pool, const Cluster& site);

}  // namespace hetq
