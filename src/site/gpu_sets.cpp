#include "site/gpu_sets.hpp"

#include <fmt/format.h>

#include <cmath>

#include "site/catalogue_file.hpp"
#include "site/published.hpp"

namespace hetq {
namespace {

/// AMD's name for the way in which the card is split. In CPX, each compute die is a device.
std::string mode_of(const Device& device, const GpuSpec& whole) {
  constexpr double kMostLanesOfDie = 38 * 64;
  const double lanes = device.simds * kLanesPerSimd;
  const auto parts = lanes > 0 ? std::lround(whole.cores.value_or(0) / lanes) : 1;
  if (whole.generation != "cdna3" && whole.generation != "cdna4") return "";
  if (parts <= 1) return "spx";
  if (lanes <= kMostLanesOfDie) return "cpx";
  return parts == 2 ? "dpx" : (parts == 3 ? "tpx" : "qpx");
}

/// A card that differs from the catalogue's, as a [[gpu]] entry can describe it.
GpuSpec new_entry(const GpuSpec& seen, const GpuSpec* whole, const Device& device,
                  const std::string& mode, const GpuCatalogue& catalogue) {
  const std::string stem = whole == nullptr ? join(name_tokens(seen.name), "") : whole->id;
  const std::string id = seen.is_slice
                             ? fmt::format("{}-{}", stem, mode.empty() ? "part" : mode)
                             : fmt::format("{}-as-found{:g}", stem, seen.vram_gb.value_or(0));
  GpuSpec spec =
      starting_point(whole == nullptr ? stem : id, whole == nullptr ? "" : whole->id, catalogue);
  spec.name = spec.family = seen.name;
  spec.vendor = seen.vendor;
  spec.cc = seen.cc;
  spec.target = seen.target;
  spec.usable = seen.usable;
  spec.vram_gb = seen.vram_gb;
  spec.source = "Found by hetq discover";
  if (whole == nullptr) return spec;
  spec.family = whole->family;
  spec.source += seen.is_slice ? ", with rates in proportion to its compute units"
                               : "; the rates are not measured";
  if (!seen.is_slice) return spec;
  const double share = device.simds * kLanesPerSimd / whole->cores.value_or(1);
  for (const auto& figure : catalogue_figures()) {
    std::optional<double>& value = spec.*figure.second;
    if (whole->*figure.second && !figure.first.starts_with("link"))
      value = std::round(*(whole->*figure.second) * share * 10) / 10;
  }
  if (seen.vram_gb) spec.vram_gb = seen.vram_gb;
  spec.is_slice = true;
  return spec;
}

GpuSet set_for(const Device& device, GpuCatalogue& catalogue) {
  GpuModel model = identify_device(device, catalogue);
  const GpuSpec& seen = model.variants.front();
  const bool is_mig = seen.is_slice && seen.vendor == "nvidia";
  const GpuSpec* whole =
      catalogue.find(seen.is_slice && !is_mig ? seen.id.substr(0, seen.id.rfind('-')) : seen.id);
  GpuSet set{.mode = whole != nullptr ? mode_of(device, *whole) : ""};
  if (device.name.empty() && device.pci_id.empty()) {
    model = make_gpu_model({{.vendor = device.vendor}}, "GPU");
  } else if (!is_mig && (whole == nullptr || whole->name != seen.name)) {
    GpuSpec spec = new_entry(seen, whole, device, set.mode, catalogue);
    catalogue.add(spec);
    model = make_gpu_model({std::move(spec)}, "");
  }
  set.type = model.recognised() ? default_gres_type(model) : "";
  std::ranges::replace(set.type, ':', '_');
  set.model = std::make_shared<const GpuModel>(std::move(model));
  return set;
}

/// Empty where the catalogue's word stands.
std::string link_among(const std::vector<const Device*>& devices, const GpuWiring& wiring) {
  constexpr size_t kMostWithoutSwitch = 4;
  const std::string& vendor = devices.front()->vendor;
  if (devices.size() < 2) return "";
  if (vendor == "nvidia" && wiring.has_nvswitch) return "nvswitch";
  if (!contains(wiring.links_known, vendor) || devices.front()->card.empty()) return "";
  if (std::ranges::all_of(devices, [](const Device* each) { return each->peers.empty(); }))
    return "pcie";
  if (vendor == "amd") return "xgmi";
  const bool all_to_all = devices.front()->peers.size() + 1 == devices.size();
  return all_to_all && devices.size() > kMostWithoutSwitch ? "nvswitch" : "nvlink";
}

/// Slurm's Links say which GPUs to keep together. With all or none joined, they would say nothing.
Strings links_among(const std::vector<const Device*>& devices) {
  Strings rows;
  size_t joined = 0;
  for (const Device* device : devices) {
    Strings cells;
    for (const Device* other : devices) {
      const bool linked = contains(device->peers, other->card);
      joined += static_cast<size_t>(linked);
      cells.emplace_back(other == device ? "-1" : (linked ? "1" : "0"));
    }
    rows.push_back(join(cells, ","));
  }
  return joined > 0 && joined < devices.size() * (devices.size() - 1) ? rows : Strings();
}

/// Slurm wants whole sockets. Empty for a device that is near several.
std::string cores_near(const Device& device, const HostLayout& layout, const Hardware& hardware) {
  for (size_t i = 0; i < layout.sockets.size() && !device.near_cpus.empty(); ++i) {
    if (std::ranges::includes(layout.sockets[i], device.near_cpus))
      return cores_of_socket(hardware, static_cast<int>(i));
  }
  return "";
}

/// As gres.conf wants them: the render node alone, or a MIG slice's three files.
std::string files_of(const Device& device) {
  Strings files = device.files;
  std::erase_if(files, [](const std::string& file) { return file.starts_with("/dev/dri/card"); });
  const auto is_numbered = [](const std::string& file) {
    return is_digit(file.back()) && !file.ends_with("renderD0");
  };
  return std::ranges::all_of(files, is_numbered) ? join(files, ",") : "";
}

void add_wiring(GpuSet& set, const std::vector<const Device*>& devices, const GpuWiring& wiring,
                const HostLayout& layout, const Hardware& hardware) {
  set.count = static_cast<int>(devices.size());
  for (const Device* device : devices) {
    set.device_files.push_back(files_of(*device));
    set.cores.push_back(layout.sockets.size() > 1 ? cores_near(*device, layout, hardware) : "");
  }
  for (Strings* list : {&set.device_files, &set.cores}) {
    if (contains(*list, "")) list->clear();
  }
  if (set.model->shared(&GpuSpec::is_slice)) return;
  if (devices.size() == wiring.devices.size()) set.links = links_among(devices);
  GpuModel model = *set.model;
  const std::string link = link_among(devices, wiring);
  for (GpuSpec& spec : model.variants) set_link(spec, link.empty() ? spec.link : link);
  set.model = std::make_shared<const GpuModel>(std::move(model));
}

}  // namespace

void add_gpu_sets(const GpuWiring& wiring, const HostLayout& layout, Hardware& hardware,
                  GpuCatalogue& catalogue) {
  std::vector<std::vector<const Device*>> members;
  for (const Device& device : wiring.devices) {
    GpuSet set = set_for(device, catalogue);
    const auto name_of = [](const GpuSet& each) { return each.model->name; };
    const auto index = static_cast<size_t>(
        std::ranges::find(hardware.gpus, set.model->name, name_of) - hardware.gpus.begin());
    if (index == hardware.gpus.size()) hardware.gpus.push_back(std::move(set));
    members.resize(hardware.gpus.size());
    members[index].push_back(&device);
  }
  for (size_t i = 0; i < members.size(); ++i) {
    GpuSet& set = hardware.gpus[i];
    add_wiring(set, members[i], wiring, layout, hardware);
    // Two sizes of one card must not share a GRES type.
    const bool taken = std::ranges::find(hardware.gpus, set.type, &GpuSet::type) !=
                       hardware.gpus.begin() + static_cast<ptrdiff_t>(i);
    if (taken) set.type += fmt::format("_{}", set.model->span(&GpuSpec::vram_gb) + "gb");
  }
}

}  // namespace hetq
