#include "site/capture_reader.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "model/identify.hpp"
#include "site/capture.hpp"
#include "site/gpu_sets.hpp"
#include "site/hwloc_xml.hpp"
#include "site/wiring.hpp"

namespace hetq {
namespace {

std::vector<PciDevice> read_pci_listing(std::string_view text) {
  std::map<std::string_view, PciDevice> by_path;
  for (const std::string_view line : split(text, '\n')) {
    const auto [before, value] = cut(trim(line), '=');
    PciDevice& device = by_path[before.substr(0, before.rfind(':'))];
    // Without its interface byte, and with leading zeros.
    if (before.ends_with("PCI_CLASS")) device.kind = fmt::format("{:0>6}", value).substr(0, 4);
    if (before.ends_with("PCI_ID")) device.id = lower(value);
    if (before.ends_with("DRIVER")) device.driver = value;
  }
  std::vector<PciDevice> devices;
  for (auto& entry : by_path) devices.push_back(std::move(entry.second));
  return devices;
}

Result<std::vector<Device>> read_xpu_smi(const std::string& text) {
  const auto failure =
      bad_input("xpu-smi's JSON cannot be read", "Save it with: xpu-smi discovery -j");
  std::vector<Device> devices;
  try {
    const nlohmann::json listing = nlohmann::json::parse(text);
    for (const auto& entry : listing.at("device_list")) {
      if (entry.value("device_function_type", "physical") != "physical") continue;
      const std::string id = entry.at("pci_device_id");
      devices.push_back(
          {.vendor = "intel", .pci_id = fmt::format("8086:{:0>4}", lower(cut(id, 'x').second))});
    }
  } catch (const nlohmann::json::exception&) {
    return failure;
  }
  return devices;
}

class CaptureReader {
 public:
  CaptureReader(std::string folder, GpuCatalogue& catalogue)
      : folder_(std::move(folder)), catalogue_(catalogue) {}

  Result<Discovered> read() {
    found_.node.name = cut(first_line_of(folder_ + captured::kHostName), '.').first;
    layout_ = read_lscpu(text(captured::kLscpu), text(captured::kCpuTable));
    const std::string problems = text(captured::kProblems);
    if (!trim(problems).empty()) found_.problems.emplace_back(trim(problems));
    HETQ_TRY(read_drivers());
    if (has(captured::kHwloc)) HETQ_TRY(read_hwloc());
    compare_with_bus();
    Hardware hardware{.cpus = layout_.cpus,
                      .threads_per_core = std::max(1, layout_.cpus / std::max(1, layout_.cores)),
                      .memory = memory(),
                      .host = host_facts(),
                      .sockets = static_cast<int>(layout_.sockets.size())};
    add_gpu_sets(wiring_, layout_, hardware, catalogue_);
    for (GpuSet& set : hardware.gpus) set.driver = driver_of(set.model->shared(&GpuSpec::vendor));
    found_.node.hardware = std::make_shared<const Hardware>(std::move(hardware));
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool has(const char* name) const { return path_exists(folder_ + name); }
  [[nodiscard]] std::string text(const char* name) const {
    return read_file(folder_ + name).value_or("");
  }

  void add(std::vector<Device> devices) {
    std::ranges::move(devices, std::back_inserter(wiring_.devices));
  }

  Status read_drivers() {
    nvidia_ = {text(captured::kNvidiaTable), text(captured::kNvidiaListing),
               text(captured::kNvidiaTopology), text(captured::kNvidiaReport)};
    if (has(captured::kNvidiaTable)) {
      auto devices = nvidia_devices(nvidia_, folder_ + "/proc/driver/nvidia/capabilities");
      devices ? add(std::move(*devices)) : found_.problems.push_back(devices.error().cause);
    } else if (has(captured::kNvidiaTopology)) {
      add(cards_in_topology(nvidia_.topology));
      found_.warnings.emplace_back("a topology does not tell the GPU model");
    }
    if (nvidia_.topology.contains("\nGPU0")) wiring_.links_known.emplace_back("nvidia");
    add(read_amd_devices(folder_ + captured::kKfd, folder_ + kNumaFolder));
    add(has(captured::kXpuSmi) ? HETQ_TRY(read_xpu_smi(text(captured::kXpuSmi)))
                               : read_intel_devices(folder_ + "/sys/class/drm", catalogue_));
    return {};
  }

  Status read_hwloc() {
    HwlocTopology topology =
        HETQ_TRY(read_hwloc_xml(text(captured::kHwloc), folder_ + captured::kHwloc, catalogue_));
    if (found_.node.name.empty()) found_.node.name = topology.host;
    fill_in(topology.layout.facts, layout_.facts);
    layout_ = std::move(topology.layout);
    if (has(captured::kHostName) || !wiring_.devices.empty()) return {};
    add(std::move(topology.devices));
    wiring_.has_nvswitch = topology.has_nvswitch;
    if (!topology.lists_devices)
      found_.warnings.emplace_back("the topology lists no PCI devices, so its GPUs are unknown");
    return {};
  }

  /// A card that its driver does not show is on the bus all the same.
  void compare_with_bus() {
    std::map<std::string, int> on_bus;
    for (const PciDevice& device : read_pci_listing(text(captured::kPci))) {
      wiring_.has_nvswitch |= device.is_nvswitch();
      // These belong to a virtual machine, or drive a screen.
      if (device.driver != "vfio-pci" && device.driver != "nouveau")
        ++on_bus[device.gpu_vendor(catalogue_)];
    }
    on_bus.erase("");
    if (has("/proc/driver/nvidia/version") && !has(captured::kNvidiaTable))
      on_bus.try_emplace("nvidia", 0);
    for (const auto& [vendor, count] : on_bus) {
      std::set<std::string> cards;
      for (const Device& device : wiring_.devices) {
        if (device.vendor == vendor)
          cards.insert(device.card.empty() ? device.selector : device.card);
      }
      const std::string name = vendor == "intel" ? "Intel" : upper(vendor);
      const std::string present =
          count > 0 ? fmt::format("the PCI bus has {} from {}", counted(count, "GPU"), name)
                    : fmt::format("the {} driver is loaded", name);
      if (cards.empty() && found_.problems.empty())
        found_.problems.push_back(fmt::format(
            "{}, but {}", present,
            vendor == "nvidia" ? "nvidia-smi is missing or shows none" : "no driver shows one"));
      if (!cards.empty() && std::ssize(cards) < count)
        found_.warnings.push_back(
            fmt::format("{}, but the driver shows {}", present, cards.size()));
    }
  }

  [[nodiscard]] Bytes memory() const {
    const Bytes total = kernel_size(property(text("/proc/meminfo"), "MemTotal", ':'));
    return Bytes::mib(host_memory(total > Bytes() ? total : layout_.memory, wiring_.devices,
                                  catalogue_, folder_ + kNumaFolder)
                          .in_mib());
  }

  [[nodiscard]] HostFacts host_facts() const {
    HostFacts facts = layout_.facts;
    if (has(captured::kHostName))
      facts.infiniband_rails = active_infiniband_ports(folder_ + "/sys/class/infiniband");
    const auto protects = split(nvidia_.details, "Conf Compute Protected Memory Usage");
    const bool gpu_protects =
        protects.size() > 1 && to_integer(cut(property(protects[1], "Total", ':'), ' ').first) > 0;
    if (gpu_protects || first_line_of(folder_ + "/sys/module/kvm_amd/parameters/sev_snp") == "Y" ||
        first_line_of(folder_ + "/sys/module/kvm_intel/parameters/tdx") == "Y")
      facts.confidential = true;
    return facts;
  }

  [[nodiscard]] std::string driver_of(std::string_view vendor) const {
    if (vendor == "amd") return first_line_of(folder_ + "/sys/module/amdgpu/version");
    return vendor == "nvidia" ? nvidia_driver(nvidia_) : "";
  }

  const std::string folder_;
  GpuCatalogue& catalogue_;
  Discovered found_;
  HostLayout layout_;
  GpuWiring wiring_{.links_known = {"amd"}};
  NvidiaReports nvidia_;
};

}  // namespace

Result<Discovered> read_capture(const std::string& folder, GpuCatalogue& catalogue) {
  return CaptureReader(folder, catalogue).read();
}

}  // namespace hetq
