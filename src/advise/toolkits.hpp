// Which release of CUDA or ROCm can build for which GPU.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// 1208 for "12.8" or "12.8.1".
std::optional<int> release_number(std::string_view version);

/// "cuda", "hip" or "sycl"; empty where the vendor is unknown.
std::string backend_of(const GpuModel& model);

/// Why the compiler cannot build for that GPU in such a host: "CUDA 13.0 has dropped sm_70". Empty
/// if it can, or if that is unknown.
std::string why_cannot_target(const Compiler& compiler, const GpuModel& model,
                              std::string_view host_arch);

}  // namespace hetq
