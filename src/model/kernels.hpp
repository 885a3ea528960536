// Which GPUs can run code that was compiled for a target.
#pragma once

#include "model/gpu.hpp"

namespace hetq {

/// Whether it is spelled as a cubin ("sm_90", "sm_90a"), PTX ("compute_80") or AMD code ("gfx90a",
/// "gfx9-4-generic", "amdgcnspirv").
bool is_kernel_target(std::string_view target);

/// "gfx90a" for "gfx90a:xnack+". A process can choose its features, so they rule no GPU out.
std::string without_features(std::string_view target);

/// False only if the GPU certainly runs code for none of the targets.
bool may_run(const Strings& targets, const GpuSpec& gpu);

}  // namespace hetq
