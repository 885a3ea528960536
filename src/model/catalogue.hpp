// The GPU catalogue, and how names are recognised in it.
//
// A name is cut into tokens. The longest run of tokens that spells an alias selects variants, and
// every other token must be a qualifier (vendor, form, size, generation) that narrows them. One
// token that is neither makes the name unknown: a wrong match is worse than none.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "model/gpu.hpp"

namespace hetq {

/// What one name or tag says about a GPU.
struct GpuHint {
  std::vector<const GpuSpec*> variants;  ///< Empty where only a size or a slice is stated.
  bool names_model = false;              ///< Else it gives only a generation, capability or vendor.
  std::optional<double> vram_gb;
  std::string mig_profile;

  /// Whether `spec`, or the card that it is a slice of, can be what the hint describes.
  [[nodiscard]] bool admits(const GpuSpec& spec) const;
};

class GpuCatalogue {
 public:
  GpuCatalogue() = default;
  /// No two have one id.
  explicit GpuCatalogue(std::vector<GpuSpec> specs);

  /// Adds a variant, or replaces the one with its id. Hints made before this are void.
  void add(GpuSpec spec);

  [[nodiscard]] const std::vector<GpuSpec>& specs() const { return specs_; }
  [[nodiscard]] const GpuSpec* find(std::string_view id) const;
  [[nodiscard]] Strings aliases() const;

  /// Reads a catalogue id, a GRES type or a driver's name.
  [[nodiscard]] std::optional<GpuHint> read_name(std::string_view name) const;
  /// Reads a node's tag. Stricter than read_name: a tag such as "amd" may describe the CPU.
  [[nodiscard]] std::optional<GpuHint> read_tag(std::string_view tag) const;

  /// The model that `name` (which may be empty) and the node's `tags` describe together. Tags that
  /// contradict the name are ignored. On a node that holds other models too, `alone` is false and
  /// only tags that name this model count.
  [[nodiscard]] GpuModel identify(std::string_view name, const Strings& tags, bool alone) const;

 private:
  [[nodiscard]] std::optional<GpuHint> read_tokens(Strings tokens) const;
  void index_aliases(size_t index);

  std::vector<GpuSpec> specs_;
  std::multimap<std::string, size_t, std::less<>> by_alias_;
};

/// The size that a tag such as "48gb" states, where nothing in it says whose memory that is.
std::optional<double> bare_size_gb(std::string_view tag);

}  // namespace hetq
