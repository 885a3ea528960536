#include "model/gpu_tags.hpp"

#include <fmt/format.h>

#include <cmath>

namespace hetq {
namespace {

/// "RTX4090", or "A100_3G.20GB" for a slice.
std::string sku_of(const GpuSpec& spec) {
  std::string sku = upper(spec.sku.empty() ? spec.family : spec.sku);
  if (spec.is_slice && sku.contains(".")) sku[std::min(sku.rfind(' '), sku.size() - 1)] = '_';
  std::erase_if(sku, [](char c) { return !is_letter(c) && !is_digit(c) && c != '_' && c != '.'; });
  return spec.is_slice && !sku.contains(".") ? sku + "_PART" : sku;
}

Strings variant_tags(const GpuSpec& spec) {
  Strings tags = {kAnyGpuTag, "GPU_FP:FP32"};
  if (spec.has_fast_fp64() == true) tags.emplace_back("GPU_FP:FP64");
  // A family such as MI300 holds cards that are sold under names of their own.
  const std::string sku = sku_of(spec);
  const std::string card = upper(cut(spec.name, ' ').first);
  if (!sku.empty()) tags.push_back("GPU_SKU:" + sku);
  if (!sku.empty() && card.starts_with(sku) &&
      std::ranges::all_of(card.substr(sku.size()), is_letter))
    add_unique(tags, "GPU_SKU:" + card);
  if (!sku.empty() && !spec.is_slice && (spec.form == "sxm" || spec.form == "nvl"))
    tags.push_back(fmt::format("GPU_SKU:{}_{}", sku, upper(spec.form)));
  if (!spec.generation.empty()) tags.push_back("GPU_GEN:" + upper(spec.generation));
  if (spec.vram_gb) {
    // Sites call the H200's 141 GB 140, which is also what it has in GiB.
    const double size = *spec.vram_gb > 100 ? 2 * std::floor(*spec.vram_gb / 2) : *spec.vram_gb;
    tags.push_back(fmt::format("GPU_MEM:{:g}GB", size));
  }
  if (spec.cc) tags.push_back(fmt::format("GPU_CC:{:.1f}", *spec.cc));
  return tags;
}

template <typename Part, typename TagsOf>
Strings common_tags(const std::vector<Part>& parts, TagsOf tags_of) {
  Strings tags = parts.empty() ? Strings() : tags_of(parts.front());
  for (const Part& part : parts) {
    const Strings own = tags_of(part);
    std::erase_if(tags, [&](const std::string& tag) { return !contains(own, tag); });
  }
  return tags;
}

}  // namespace

Strings gpu_tags_of(const GpuModel& model) { return common_tags(model.variants, variant_tags); }

Strings gpu_tags_of(const Hardware& hardware) {
  return common_tags(hardware.gpus, [](const GpuSet& set) { return gpu_tags_of(*set.model); });
}

bool is_in_tag_scheme(std::string_view tag) {
  constexpr auto kLabels = std::to_array<std::string_view>(
      {kAnyGpuTag, "GPU_FP", "GPU_SKU", "GPU_GEN", "GPU_MEM", "GPU_CC"});
  return contains(kLabels, cut(tag, ':').first);
}

void add_gpu_tags(Cluster& cluster) {
  change_hardware(cluster, [](Hardware& hardware) {
    for (std::string& tag : gpu_tags_of(hardware)) add_unique(hardware.tags, std::move(tag));
  });
}

}  // namespace hetq
