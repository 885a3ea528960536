// Two statements about a site that cannot both be true.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

struct Statement {
  std::string place;  ///< "site.toml:12", or the name of a target.
  std::string says;
};

struct Finding {
  std::string kind;  ///< A word for scripts; docs/operators.md lists them.
  std::string summary;
  Statement first;
  Statement second;
  std::string remedy;
};

/// "4 x H100 SXM, 1 x L4", or "no GPUs".
std::string gpu_words(const std::vector<GpuSet>& gpus);
/// The same, then CPUs and memory where they are known.
std::string hardware_words(const Hardware& hardware);

}  // namespace hetq
