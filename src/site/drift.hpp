// Where a site file and the real thing have come apart.
#pragma once

#include "site/finding.hpp"

namespace hetq {

/// `site` is as stated, and identified. `slurm` was read with its settings and without the site
/// file; `source` names it. Slurm may have the derived tags and the safe memory, or not.
std::vector<Finding> drift_from_slurm(const Cluster& site, const Cluster& slurm,
                                      const std::string& source);

/// `found` holds discovered nodes, each with its source as its place. The file may state fewer CPUs
/// and less memory than there are.
std::vector<Finding> drift_from_hardware(const Cluster& site, const Cluster& found);

}  // namespace hetq
