// What a program was built for, and what follows for where it can run.
#pragma once

#include "advise/added_need.hpp"
#include "advise/gpu_code.hpp"
#include "model/cluster.hpp"

namespace hetq {

struct Binary {
  std::string path;
  bool is_script = false;
  std::string arch;  ///< Empty where unknown.
  GpuCode code;
};

/// They rule out only what certainly cannot run it. Its kernels count only `with_gpus`.
AddedNeeds needs_of(const Binary& binary, bool with_gpus);

/// One kind of node's answer.
struct BinaryVerdict {
  enum class Runs { kYes, kUnknown, kNo };

  std::string gpu;
  std::string arch;
  Strings nodes;
  Runs runs = Runs::kYes;
  std::string why;
};

/// Those that can run it first. Login nodes and dead ones are left out.
std::vector<BinaryVerdict> judge_binary(const Binary& binary, const Cluster& cluster);

}  // namespace hetq
