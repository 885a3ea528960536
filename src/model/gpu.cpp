#include "model/gpu.hpp"

#include <fmt/format.h>

#include <cmath>

namespace hetq {
namespace {

/// "fp64" alone asks for a quarter of the FP32 rate; the margin absorbs rounded data sheets.
constexpr double kFastFp64Share = 0.245;

const std::vector<Strings>& generation_lines() {
  static const std::vector<Strings> lines = {
      {"kepler", "maxwell", "pascal", "volta", "turing", "ampere", "ada", "hopper", "blackwell"},
      {"gcn3", "gcn5", "cdna", "cdna2", "cdna3", "cdna4"},
      {"rdna2", "rdna3", "rdna4"},
      {"xe-hpc"}};
  return lines;
}

/// The numbers in a profile such as "1c.3g.20gb".
struct Profile {
  double compute = 0;
  double gb = 0;

  explicit Profile(std::string_view text) {
    const Strings tokens = name_tokens(text);
    compute = to_number(tokens.front()).value_or(0);
    gb = to_number(tokens[tokens.size() - 2]).value_or(0);
  }
};

}  // namespace

std::optional<bool> GpuSpec::has_fast_fp64() const {
  if (!fp64_tflops || !fp32_tflops) return std::nullopt;
  return *fp64_tflops >= kFastFp64Share * *fp32_tflops;
}

bool GpuModel::has(std::string_view ability) const {
  return std::ranges::all_of(variants, [&](const GpuSpec& spec) {
    return spec.abilities && contains(*spec.abilities, ability);
  });
}

Bytes GpuSpec::memory() const {
  return usable.value_or(Bytes(static_cast<int64_t>(vram_gb.value_or(0) * 1e9)));
}

Bytes GpuModel::least_memory() const {
  return std::ranges::min_element(variants, {}, &GpuSpec::memory)->memory();
}

std::string GpuModel::span(std::optional<double> GpuSpec::* fact) const {
  const auto [least, most] = std::ranges::minmax_element(variants, {}, fact);
  if (!((*least).*fact)) return "";
  const auto text = [&](const GpuSpec& spec) {
    const double value = *(spec.*fact);
    if (fact == &GpuSpec::cc) return fmt::format("{:.1f}", value);
    return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
  };
  return text(*least) == text(*most) ? text(*least) : text(*least) + "-" + text(*most);
}

GpuModel make_gpu_model(std::vector<GpuSpec> variants, std::string_view fallback) {
  GpuModel model;
  if (!variants.empty()) model.variants = std::move(variants);
  model.name = model.shared(&GpuSpec::name);
  if (!model.name.empty()) return model;
  const std::string family = model.shared(&GpuSpec::family);
  model.name = family.empty() ? fallback : family;
  // Size tells the variants of a family apart, where it is known and the name lacks it.
  const auto vram = model.shared(&GpuSpec::vram_gb);
  const auto names_size = [](const GpuSpec& spec) { return spec.name.ends_with("GB"); };
  if (vram && (family.empty() || std::ranges::any_of(model.variants, names_size)) &&
      !model.name.contains(fmt::format("{:g}", *vram))) {
    model.name += fmt::format(" {:g}GB", *vram);
  }
  return model;
}

std::string default_gres_type(const GpuModel& model) {
  const std::string name = lower(model.name);
  Strings words;
  for (const std::string_view word : split(name, ' ')) {
    const bool size = word.ends_with("gb") && !word.contains(".");
    if (!size && word != "sxm" && word != "pcie" && word != "nvl") words.emplace_back(word);
  }
  return join(words, "_");
}

void scale_compute(GpuSpec& spec, double share) {
  for (auto* rate : {&spec.fp64_tflops, &spec.fp32_tflops, &spec.fp16_tensor_tflops,
                     &spec.fp8_tensor_tflops, &spec.fp64_tensor_tflops}) {
    if (*rate) **rate *= share;
  }
  spec.cores = spec.tensor_cores = spec.rt_cores = std::nullopt;
}

void set_link(GpuSpec& spec, const std::string& link) {
  const auto is_nvlink = [](const std::string& name) { return name.starts_with("nv"); };
  if (link != spec.link && !(is_nvlink(link) && is_nvlink(spec.link))) spec.link_gbs.reset();
  spec.link = link;
}

GpuSpec slice_of(const GpuSpec& parent, std::string_view profile) {
  const Profile size(profile);
  double whole = 1;
  for (const std::string& other : parent.mig_profiles) {
    whole = std::max(whole, Profile(other).compute);
  }
  GpuSpec slice = parent;
  slice.is_slice = true;
  slice.id = parent.id.empty() ? "" : fmt::format("{}-{}", parent.id, profile);
  slice.family = fmt::format("{} {}", parent.family.empty() ? "MIG" : parent.family, profile);
  slice.name = slice.family;
  slice.sku.clear();
  slice.vendor = "nvidia";
  slice.vram_gb = size.gb;
  slice.usable.reset();
  slice.link = "pcie";
  slice.link_gbs.reset();
  slice.mig_profiles.clear();
  if (slice.abilities) std::erase(*slice.abilities, "rt");
  if (slice.bandwidth_gbs && parent.vram_gb) *slice.bandwidth_gbs *= size.gb / *parent.vram_gb;
  scale_compute(slice, size.compute / whole);
  return slice;
}

std::optional<GenerationRank> generation_rank(std::string_view generation) {
  const auto& lines = generation_lines();
  for (size_t line = 0; line < lines.size(); ++line) {
    const auto found = std::ranges::find(lines[line], generation);
    if (found == lines[line].end()) continue;
    return GenerationRank{line, static_cast<size_t>(found - lines[line].begin())};
  }
  return std::nullopt;
}

Strings generation_names() {
  Strings names;
  for (const Strings& line : generation_lines())
    names.insert(names.end(), line.begin(), line.end());
  return names;
}

std::string cuda_target(double cc) { return fmt::format("sm_{}", std::lround(cc * 10)); }

std::string link_words(std::string_view link) {
  if (link == "pcie") return "PCIe";
  if (link == "nvlink") return "NVLink";
  if (link == "nvswitch") return "NVSwitch";
  if (link == "xgmi") return "XGMI";
  if (link == "xelink") return "Xe Link";
  return std::string(link);
}

}  // namespace hetq
