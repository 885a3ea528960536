// The GPU code in a binary's sections: NVIDIA's fat binaries and clang's offload bundles.
#pragma once

#include <functional>
#include <set>

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

/// Bytes that are fetched piece by piece, since a library may be larger than memory allows.
struct SectionBytes {
  uint64_t size = 0;
  /// Never asked for anything past `size`.
  std::function<Result<std::string>(uint64_t offset, size_t length)> read;
};

struct GpuCode {
  /// For each kind of compiled file that holds kernels, the targets that it was built for.
  std::set<Strings> units;
  int newest_ptx = 0;  ///< 805 for PTX ISA 8.5.

  /// Of any unit, by vendor and then from the oldest.
  [[nodiscard]] Strings targets() const;
};

/// For .nv_fatbin or __nv_relfatbin.
Status add_cuda_code(const SectionBytes& section, GpuCode& code);
/// For .hip_fatbin.
Status add_hip_code(const SectionBytes& section, GpuCode& code);

}  // namespace hetq
