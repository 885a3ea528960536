// How to build a program for some GPUs at one site.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// A GPU model in one kind of host.
struct BuildTarget {
  const GpuSet* gpus = nullptr;
  std::string arch;
};

/// One binary, which runs on all of its GPUs.
struct Recipe {
  Strings gpus;
  Strings targets;
  std::string backend;  ///< Empty where the vendor is unknown.
  std::string arch;
  const Compiler* compiler = nullptr;  ///< Null where the site lists none that will do.
  std::string command;                 ///< The compiler's path or name.
  Strings flags;
  Strings cmake;
  std::string toolkit;   ///< Which releases will do, and their driver.
  std::string build_on;  ///< Where to build, if `host_arch` is not its own.
  Strings problems;

  /// What a build script can use. No value has a comma unless there are several targets.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> variables() const;
};

/// Those of the nodes that are not dead, without repeats.
std::vector<BuildTarget> build_targets(const std::vector<const Node*>& nodes);
std::vector<BuildTarget> build_targets(const Cluster& site);

/// As few as cover the targets: one for each back end and CPU architecture, unless no compiler
/// serves them all.
std::vector<Recipe> recipes_for(const std::vector<BuildTarget>& targets, const Cluster& site,
                                std::string_view host_arch);

/// Lines for a POSIX shell to eval.
std::string shell_text(const Recipe& recipe);

}  // namespace hetq
