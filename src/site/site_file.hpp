// The site file: an operator's inventory. docs/site-file.md describes the format.
#pragma once

#include "site/finding.hpp"

namespace hetq {

/// The cluster that the file describes, with no jobs. Where a node's CPUs or memory are not
/// stated, they are zero. `file` names it in errors.
Result<Cluster> parse_site(std::string_view text, const std::string& file);

struct SiteReading {
  Cluster site;
  std::vector<Finding> flaws;  ///< Contradictions for which parse_site() refuses the file.
};
/// The same, reading on past those. Of a node that is defined twice, the first entry counts.
Result<SiteReading> read_site(std::string_view text, const std::string& file);

/// The file's words for NodeState and for Unconstrained, in order.
const Strings& node_state_words();
const Strings& unconstrained_words();

/// Fails unless the site says enough to stand for a whole cluster.
Status check_complete(const Cluster& site);

}  // namespace hetq
