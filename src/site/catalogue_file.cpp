#include "site/catalogue_file.hpp"

#include <fmt/format.h>

#include "model/identify.hpp"
#include "site/toml_table.hpp"

namespace hetq {
namespace {

constexpr int64_t kCatalogueVersion = 1;

void read_figures(TomlTable& entry, GpuSpec& spec) {
  for (const auto& [key, fact] : catalogue_figures()) entry.read(key, spec.*fact);
  std::optional<int> usable_mib;
  entry.read("usable_mib", usable_mib);
  if (usable_mib) spec.usable = Bytes::mib(*usable_mib);
}

GpuSpec read_base(TomlTable& entry, const GpuCatalogue& catalogue) {
  std::string id;
  std::string like;
  entry.require("id", id);
  entry.read("like", like);
  if (!like.empty() && catalogue.find(like) == nullptr) {
    Strings ids;
    for (const GpuSpec& known : catalogue.specs()) ids.push_back(known.id);
    entry.fail("like", fmt::format("the catalogue has no id '{}'", like),
               suggest(like, ids, "`hetq gpus --catalogue` lists the ids."));
  }
  return starting_point(id, like, catalogue);
}

Result<GpuSpec> read_entry(TomlTable entry, const GpuCatalogue& catalogue) {
  static const Strings generations = generation_names();
  GpuSpec spec = read_base(entry, catalogue);
  entry.read("name", spec.name);
  entry.read("family", spec.family);
  entry.read("sku", spec.sku);
  entry.read("aliases", spec.aliases);
  entry.read_choice("vendor", spec.vendor, {"nvidia", "amd", "intel"});
  entry.read_choice("generation", spec.generation, generations);
  entry.read_choice("form", spec.form, {"pcie", "sxm", "nvl", "oam", "superchip", "apu"});
  read_figures(entry, spec);
  if (spec.cc) spec.target = cuda_target(*spec.cc);
  entry.read("target", spec.target);
  entry.read_choice("link", spec.link, link_names());
  entry.read("abilities", spec.abilities);
  if (spec.abilities)
    entry.read_choices("abilities", *spec.abilities,
                       {"bf16", "fp8", "tensor", "rt", "unified", "coherent"});
  entry.read_choice("host_arch", spec.host_arch, {"x86_64", "aarch64", "ppc64le"});
  entry.read("mig", spec.mig_profiles);
  for (const std::string& profile : spec.mig_profiles) {
    if (name_tokens(profile).size() == 4) continue;
    entry.fail("mig", fmt::format("'{}' is not a MIG profile", profile), "Write it like 3g.20gb.");
  }
  entry.read("slice", spec.is_slice);
  entry.read("pci_ids", spec.pci_ids);
  entry.read("source", spec.source);
  HETQ_TRY(entry.finish());
  if (spec.family.empty()) spec.family = spec.name;
  return spec;
}

}  // namespace

Status add_catalogue_file(std::string_view text, const std::string& file, GpuCatalogue& catalogue) {
  const toml::table table = HETQ_TRY(parse_versioned_toml(text, file, kCatalogueVersion));
  TomlTable top(table);
  return add_catalogue_entries(top, catalogue);
}

Status add_catalogue_entries(TomlTable& file, GpuCatalogue& catalogue) {
  for (const toml::table* entry : file.tables("gpu")) {
    catalogue.add(HETQ_TRY(read_entry(TomlTable(*entry), catalogue)));
  }
  return {};
}

GpuSpec starting_point(const std::string& id, const std::string& like,
                       const GpuCatalogue& catalogue) {
  const GpuSpec* base = catalogue.find(like.empty() ? id : like);
  if (base != nullptr && like.empty()) return *base;
  GpuSpec spec = base != nullptr ? *base : GpuSpec();
  spec.id = spec.name = id;
  spec.like = like;
  spec.aliases = {id};
  spec.family.clear();
  spec.sku.clear();
  spec.pci_ids.clear();
  spec.source.clear();
  spec.usable.reset();
  return spec;
}

std::span<const Figure> catalogue_figures() {
  static constexpr auto kFigures =
      std::to_array<Figure>({{"vram_gb", &GpuSpec::vram_gb},
                             {"bandwidth_gbs", &GpuSpec::bandwidth_gbs},
                             {"fp64_tflops", &GpuSpec::fp64_tflops},
                             {"fp32_tflops", &GpuSpec::fp32_tflops},
                             {"fp16_tensor_tflops", &GpuSpec::fp16_tensor_tflops},
                             {"fp8_tensor_tflops", &GpuSpec::fp8_tensor_tflops},
                             {"fp64_tensor_tflops", &GpuSpec::fp64_tensor_tflops},
                             {"cores", &GpuSpec::cores},
                             {"tensor_cores", &GpuSpec::tensor_cores},
                             {"rt_cores", &GpuSpec::rt_cores},
                             {"link_gbs", &GpuSpec::link_gbs},
                             {"cc", &GpuSpec::cc}});
  return kFigures;
}

const Strings& link_names() {
  static const Strings names = {"none", "pcie", "nvlink", "nvswitch", "xgmi", "xelink"};
  return names;
}

}  // namespace hetq
