// How to build for some GPUs, and where a binary can run.
#pragma once

#include "advise/binary.hpp"
#include "advise/recipe.hpp"

namespace hetq {

struct BinaryReport {
  Binary binary;
  std::vector<BinaryVerdict> verdicts;
  Strings runs_on;  ///< All nodes but those that certainly cannot run it.
};

struct BuildReport {
  std::vector<Recipe> recipes;  ///< They point into the cluster.
  Strings notes;
};

/// The file that the operand names, unless it names a node or a GPU; else empty.
std::string binary_path(const std::string& operand, const Cluster& cluster);

Result<BinaryReport> inspect_binary(const std::string& path, const Cluster& cluster);

/// Each name is a node, a host list, a GPU or a target. With none, it covers the whole site.
Result<BuildReport> advise_build(const Strings& names, const Cluster& cluster,
                                 std::string_view host_arch);

}  // namespace hetq
