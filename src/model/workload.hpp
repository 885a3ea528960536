// What an application, or a kind of application, asks of a GPU.
#pragma once

#include "model/text.hpp"

namespace hetq {

struct Workload {
  std::string name;
  std::string like;  ///< The profile that it took its other facts from.
  std::string title;
  Strings aliases;
  std::string precision = "fp32";  ///< "fp64", "fp32" or "mixed".
  Strings backends;                ///< Of "cuda", "hip" and "sycl"; empty for all.
  std::string link = "some";  ///< How much the GPU-to-GPU link matters: "little", "some", "much".
  Strings bound = {"fp32"};   ///< Of "bandwidth", "fp32", "fp64", "tensor", "host".
  std::string needs;
  std::string wants;         ///< Needs that count only where some GPU meets them.
  int memory_percent = 100;  ///< How much of a GPU's memory it will use.
  std::string notes;
  std::string place;

  bool operator==(const Workload&) const = default;
};

}  // namespace hetq
