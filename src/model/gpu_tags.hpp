// The tags that follow from the catalogue, in the scheme that VACC uses.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

inline constexpr const char* kAnyGpuTag = "GPU_ANY";

/// GPU_ANY, then GPU_FP, GPU_SKU, GPU_GEN, GPU_MEM and GPU_CC as far as the facts are known.
Strings gpu_tags_of(const GpuModel& model);

/// Those that hold for every GPU of the node. A job that asked for a tag of only one of them could
/// get the other.
Strings gpu_tags_of(const Hardware& hardware);

/// Whether it has one of those labels.
bool is_in_tag_scheme(std::string_view tag);

/// Adds them to each node that lacks them. The hardware must be identified.
void add_gpu_tags(Cluster& cluster);

}  // namespace hetq
