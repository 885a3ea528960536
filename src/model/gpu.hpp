// What is known about a GPU.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/text.hpp"
#include "model/units.hpp"

namespace hetq {

/// One variant of a card, as the driver shows it: a K80 die, an MI250X GCD, a MIG slice.
/// An empty string or optional is an unknown fact.
struct GpuSpec {
  std::string id;
  std::string like;  ///< The id that a site's own entry took its other facts from.
  std::string name;
  std::string family;
  Strings aliases;
  std::string vendor;
  std::string generation;
  std::string form;
  std::optional<double> vram_gb;  ///< The size on the box.
  std::optional<Bytes> usable;    ///< What the driver reports.
  std::optional<double> bandwidth_gbs;
  std::optional<double> fp64_tflops;
  std::optional<double> fp32_tflops;
  std::optional<double> fp16_tensor_tflops;
  std::optional<double> fp8_tensor_tflops;
  std::optional<double> fp64_tensor_tflops;
  std::optional<double> cores;
  std::optional<double> tensor_cores;
  std::optional<double> rt_cores;
  std::optional<double> cc;  ///< CUDA compute capability.
  std::string target;        ///< "gfx942", or "sm_90" for that capability.
  std::string link;          ///< From GPU to GPU.
  std::optional<double> link_gbs;
  std::optional<Strings> abilities;
  std::string host_arch;  ///< Set where the part fixes the CPU architecture.
  Strings mig_profiles;
  bool is_slice = false;
  Strings pci_ids;
  std::string source;
  std::string sku;  ///< For its GPU_SKU tag, where that is not the family's name.

  /// What the driver reports or, failing that, the size on the box in decimal; zero if unknown.
  [[nodiscard]] Bytes memory() const;
  /// Whether FP64 runs at a quarter of the FP32 rate or more; nothing where that is unknown.
  [[nodiscard]] std::optional<bool> has_fast_fp64() const;
  bool operator==(const GpuSpec&) const = default;
};

/// What a site's GPU may be: every variant that fits what the site shows. Its facts are those
/// that the variants share. There is always at least one variant, if only a blank one.
struct GpuModel {
  std::string name;
  std::vector<GpuSpec> variants = {GpuSpec{}};

  template <typename Fact>
  [[nodiscard]] Fact shared(Fact GpuSpec::* fact) const {
    const Fact& first = variants.front().*fact;
    const auto same = [&](const GpuSpec& variant) { return variant.*fact == first; };
    return std::ranges::all_of(variants, same) ? first : Fact{};
  }
  /// Whether the catalogue has it.
  [[nodiscard]] bool recognised() const { return !variants.front().id.empty(); }
  /// Whether every variant has that ability, such as "unified".
  [[nodiscard]] bool has(std::string_view ability) const;
  /// The memory of the smallest variant; zero where that is unknown.
  [[nodiscard]] Bytes least_memory() const;
  /// For ranking only: with no forecast to go by, memory bandwidth is the best guess at speed.
  [[nodiscard]] double guessed_speed() const { return variants.front().bandwidth_gbs.value_or(0); }
  /// "80", or "40-80" where the variants differ; empty where one of them is unknown.
  [[nodiscard]] std::string span(std::optional<double> GpuSpec::* fact) const;
};

/// Names the model after what its variants share, or `fallback` where that is nothing.
GpuModel make_gpu_model(std::vector<GpuSpec> variants, std::string_view fallback);

/// A GRES type for a model that has none: "a100", "rtx_6000_ada", "a100_3g.20gb".
std::string default_gres_type(const GpuModel& model);

/// Gives `spec` the rates of that share of the card.
void scale_compute(GpuSpec& spec, double share);

/// The catalogue's rate holds only for the kind of link that it has.
void set_link(GpuSpec& spec, const std::string& link);

/// The MIG slice `profile` ("3g.20gb") of `parent`, which may be blank.
GpuSpec slice_of(const GpuSpec& parent, std::string_view profile);

/// A generation's place in its vendor's line. Places on different lines do not compare.
struct GenerationRank {
  size_t line = 0;
  size_t step = 0;
};
std::optional<GenerationRank> generation_rank(std::string_view generation);
Strings generation_names();

/// "sm_90" for 9.0.
std::string cuda_target(double cc);
/// "NVSwitch" for "nvswitch".
std::string link_words(std::string_view link);

}  // namespace hetq
