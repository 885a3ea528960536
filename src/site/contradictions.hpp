// What a site file says against itself.
#pragma once

#include "site/finding.hpp"

namespace hetq {

/// `site` is as stated, and identified.
std::vector<Finding> find_contradictions(const Cluster& site);

/// Whether the tag describes hardware other than the node's own.
bool is_stale(const std::string& tag, const Hardware& hardware, const GpuCatalogue& catalogue);

/// Why no account can use the partition; empty if one can. `known` are the accounts that exist, or
/// none where that is not known.
std::string why_closed(const Partition& partition, const Strings& known);

}  // namespace hetq
