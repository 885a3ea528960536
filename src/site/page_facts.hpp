// What several of a site's pages show. Private to site/.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// One GPU model across the site.
struct ModelOnSite {
  const GpuModel* model = nullptr;
  std::vector<size_t> nodes;
  int count = 0;  ///< Dead nodes do not count.
  int most_on_a_node = 0;
  Strings pools;
};

/// By vendor, and then from the least memory to the most.
std::vector<ModelOnSite> models_on(const Cluster& site);

/// How users get to some nodes.
struct Reach {
  Strings partitions;  ///< With "(down)" after those that are.
  Strings accounts;
  Strings ways;  ///< "Slurm", "SSH".
};
Reach reach_of(const std::vector<size_t>& nodes, const Cluster& site);

/// "In service", or which of the nodes are not.
std::string status_of(const std::vector<size_t>& nodes, const Cluster& site);

/// Their names as Markdown.
std::string hosts_cell(const std::vector<size_t>& nodes, const Cluster& site);

Result<std::string> choosing_page(const Cluster& site);
std::string build_instructions(const Cluster& site);
std::string tags_page(const Cluster& site);
Result<std::string> examples_page(const Cluster& site);

}  // namespace hetq
