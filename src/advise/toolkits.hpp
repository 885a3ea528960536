// Which release of CUDA or ROCm can build for which GPU.
#pragma once

#include <climits>
#include <span>

#include "model/cluster.hpp"

namespace hetq {

struct Backend {
  std::string_view name;
  std::string_view vendor;
  std::string_view toolkit;
  std::string_view compiler;
};
using Backends = std::span<const Backend>;
Backends backends();

/// The releases of a toolkit that can build for some targets, numbered as by release_number().
struct Releases {
  int first = 0;          ///< Zero where unknown.
  int dropped = INT_MAX;  ///< The first that no longer can.

  [[nodiscard]] bool exist() const { return first < dropped; }
  /// "CUDA 9.0 to 12 (driver 525 for 12)"; empty where unknown.
  [[nodiscard]] std::string words(std::string_view backend) const;
};
Releases releases_for(const Strings& targets);

/// The oldest branch of NVIDIA's driver that runs programs from that release, or compiles PTX of
/// that version; zero where unknown.
int driver_for_cuda(int release);
int driver_for_ptx(int version);
/// False where the driver's version is unknown.
bool driver_is_older(std::string_view driver, int branch);

/// 1208 for "12.8" or "12.8.1".
std::optional<int> release_number(std::string_view version);

/// "cuda", "hip" or "sycl"; empty where the vendor is unknown.
std::string backend_of(const GpuModel& model);

/// Why the compiler cannot build for that GPU in such a host: "CUDA 13.0 has dropped sm_70". Empty
/// if it can, or if that is unknown.
std::string why_cannot_target(const Compiler& compiler, const GpuModel& model,
                              std::string_view host_arch);

}  // namespace hetq
