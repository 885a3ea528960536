// A host's processors and memory, whichever tool has described them.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// Zero or empty where unknown. CPUs have the kernel's numbers.
struct HostLayout {
  HostFacts facts;
  int cpus = 0;
  int cores = 0;
  std::vector<std::vector<int>> sockets;
  Bytes memory;
};

/// From `lscpu` in the C locale, and `lscpu -p=CPU,CORE,SOCKET`.
HostLayout read_lscpu(std::string_view summary, std::string_view table);

/// A processor as /proc/cpuinfo identifies it.
struct CpuId {
  std::string_view name;
  std::string_view vendor;
  std::string_view family;
  std::string_view model;
  std::string_view stepping;
  std::string_view part;  ///< On Arm, such as "0xd4f".
};

/// The model without trade marks, the microarchitecture, and the clock where the name has it.
HostFacts facts_of(const CpuId& id);

/// "L2 64 MiB".
std::string cache_words(int level, Bytes size);

}  // namespace hetq
