#include "site/discover.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include <cmath>

#include "site/builtin_catalogue.hpp"
#include "site/nvidia_smi.hpp"
#include "site/wiring.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace hetq {
namespace {

int64_t kfd_number(std::string_view properties, std::string_view key) {
  return to_integer(property(properties, key, ' ')).value_or(0);
}

/// The folders named 0, 1, 2... in that order.
Strings numbered_folders(const std::string& parent) {
  Strings names = list_folder(parent);
  std::ranges::sort(names, {}, [](const std::string& name) { return to_integer(name); });
  for (std::string& name : names) name = fmt::format("{}/{}", parent, name);
  return names;
}

/// "0" for a NUMA node. Some captures lack the file, and the folder's name then has to do.
std::string kfd_id(const std::string& node) {
  if (path_exists(node + "/gpu_id")) return first_line_of(node + "/gpu_id");
  return kfd_number(read_file(node + "/properties").value_or(""), "simd_count") == 0
             ? "0"
             : "node" + base_name(node);
}

/// KFD lists the NUMA nodes first, under their own numbers.
void add_amd_links(Device& gpu, const std::string& node, const std::string& numa) {
  constexpr int64_t kXgmi = 11;
  for (const std::string& link : numbered_folders(node + "/io_links")) {
    const std::string text = read_file(link + "/properties").value_or("");
    const int64_t other = kfd_number(text, "node_to");
    const std::string card = kfd_id(fmt::format("{}/{}", parent_folder(node), other));
    if (card == "0") {
      gpu.near_cpus = parse_cpu_list(first_line_of(fmt::format("{}/node{}/cpulist", numa, other)));
    } else if (kfd_number(text, "type") == kXgmi) {
      gpu.peers.push_back(card);
    }
  }
}

/// The slices that `nvidia-smi -L` lists under a GPU. Compute instances that share one GPU
/// instance's memory are listed each.
std::vector<Device> slices_of(const Device& gpu, std::string_view listing) {
  std::vector<Device> slices;
  bool under_gpu = false;
  for (const std::string_view raw : split(listing, '\n')) {
    const std::string_view line = trim(raw);
    if (line.starts_with("GPU ")) under_gpu = line.contains(gpu.selector);
    const size_t uuid = line.find("UUID: ");
    if (!under_gpu || !line.starts_with("MIG ") || uuid == std::string_view::npos) continue;
    Device& slice = slices.emplace_back(gpu);
    slice.name += fmt::format(" {}", cut(line.substr(4), ' ').first);
    slice.selector = cut(line.substr(uuid + 6), ')').first;
    slice.memory.reset();
  }
  return slices;
}

/// Keeps the variants whose size is about what the driver reports. If none is, the device is a
/// variant that the catalogue lacks, and its rates are unknown.
void apply_measured_memory(std::vector<GpuSpec>& variants, Bytes measured) {
  const auto misfit = [&](const GpuSpec& spec) {
    const bool shares_host_memory = spec.abilities && contains(*spec.abilities, "unified");
    const double expected = spec.usable ? spec.usable->in_gib() : spec.vram_gb.value_or(0);
    return std::abs(measured.in_gib() - expected) > (shares_host_memory ? 0.3 : 0.1) * expected;
  };
  if (std::ranges::all_of(variants, misfit)) {
    for (GpuSpec& spec : variants) {
      spec.vram_gb = std::round(measured.in_gib());
      spec.name = fmt::format("{} {:g}GB", spec.family, *spec.vram_gb);
      spec.bandwidth_gbs = spec.fp64_tflops = spec.fp32_tflops = std::nullopt;
    }
  } else {
    std::erase_if(variants, misfit);
  }
  for (GpuSpec& spec : variants) spec.usable = measured;
}

/// An Instinct card can be split, and each part then shows up under the whole card's PCI id.
bool apply_partition(GpuSpec& spec, const Device& device) {
  const double share = device.simds * kLanesPerSimd / spec.cores.value_or(1);
  if (!spec.generation.starts_with("cdna") || share == 0 || share > 0.6) return false;
  scale_compute(spec, share);
  spec.is_slice = true;
  spec.id += "-partition";
  spec.name += " partition";
  spec.usable = device.memory;
  spec.vram_gb = device.memory ? std::optional(std::round(device.memory->in_gib())) : std::nullopt;
  spec.bandwidth_gbs.reset();
  return true;
}

}  // namespace

Result<std::vector<Device>> read_nvidia_devices(std::string_view table, std::string_view listing) {
  std::vector<Device> devices;
  for (const SmiRow& row : smi_rows(table)) {
    const auto cell = [&](std::string_view name) { return row.cell(name); };
    Device gpu{.vendor = "nvidia",
               .name = std::string(cell("name")),
               .selector = std::string(cell("uuid")),
               .cc = to_number(cell("compute_cap"))};
    gpu.card = gpu.selector;
    if (!gpu.selector.starts_with("GPU-")) {
      return engine_failure(fmt::format("nvidia-smi says: {}", row.line), "");
    }
    gpu.memory = row.size("memory.total");
    if (cell("mig.mode.current") == "Enabled") {
      std::ranges::move(slices_of(gpu, listing), std::back_inserter(devices));
    } else {
      devices.push_back(std::move(gpu));
    }
  }
  return devices;
}

std::vector<Device> read_amd_devices(const std::string& topology, const std::string& numa) {
  std::vector<Device> devices;
  for (const std::string& node : numbered_folders(topology + "/nodes")) {
    // A GPU that a cgroup hides cannot be read, and the runtime does not number it either.
    const std::string properties = read_file(node + "/properties").value_or("");
    if (kfd_number(properties, "simd_count") == 0) continue;
    Device gpu{.vendor = "amd",
               .pci_id = fmt::format("{:04x}:{:04x}", kfd_number(properties, "vendor_id"),
                                     kfd_number(properties, "device_id")),
               .selector = std::to_string(devices.size()),
               .simds = static_cast<int>(kfd_number(properties, "simd_count"))};
    if (const int64_t version = kfd_number(properties, "gfx_target_version"); version > 0) {
      gpu.target =
          fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100);
    }
    gpu.card = kfd_id(node);
    gpu.files = {fmt::format("/dev/dri/renderD{}", kfd_number(properties, "drm_render_minor"))};
    add_amd_links(gpu, node, numa);
    for (const std::string& bank : numbered_folders(node + "/mem_banks")) {
      const std::string text = read_file(bank + "/properties").value_or("");
      const int64_t heap = kfd_number(text, "heap_type");
      if (heap == 1 || heap == 2)
        gpu.memory = gpu.memory.value_or(Bytes()) + Bytes(kfd_number(text, "size_in_bytes"));
    }
    devices.push_back(std::move(gpu));
  }
  return devices;
}

std::vector<Device> read_intel_devices(const std::string& drm, const GpuCatalogue& catalogue) {
  std::map<std::string, std::string> by_address;
  for (const std::string& card : list_folder(drm)) {
    const std::string folder = fmt::format("{}/{}/device", drm, card);
    if (!card.starts_with("card") || first_line_of(folder + "/vendor") != "0x8086") continue;
    const std::string id =
        "8086:" + std::string(cut(first_line_of(folder + "/device"), 'x').second);
    if (std::ranges::any_of(catalogue.specs(),
                            [&](auto& spec) { return contains(spec.pci_ids, id); })) {
      by_address[real_path(folder)] = id;
    }
  }
  std::vector<Device> devices;
  for (const auto& entry : by_address) {
    Device gpu{
        .vendor = "intel", .pci_id = entry.second, .selector = std::to_string(devices.size())};
    gpu.near_cpus = parse_cpu_list(first_line_of(entry.first + "/local_cpulist"));
    for (const std::string& name : list_folder(entry.first + "/drm")) {
      if (!name.starts_with("control")) gpu.files.push_back("/dev/dri/" + name);
    }
    devices.push_back(std::move(gpu));
  }
  return devices;
}

GpuModel identify_device(const Device& device, const GpuCatalogue& catalogue) {
  std::vector<GpuSpec> variants;
  for (const GpuSpec& spec : catalogue.specs()) {
    if (contains(spec.pci_ids, device.pci_id)) variants.push_back(spec);
  }
  if (const auto hint = catalogue.read_name(device.name); hint && hint->names_model) {
    variants = catalogue.identify(device.name, {}, true).variants;
    // The driver always says so when a card is an NVL.
    if (!device.name.contains("NVL"))
      std::erase_if(variants, [](auto& spec) { return spec.form == "nvl"; });
  }
  std::erase_if(variants,
                [&](const GpuSpec& spec) { return device.cc && spec.cc && spec.cc != device.cc; });
  bool partition = false;
  for (GpuSpec& spec : variants) partition |= apply_partition(spec, device);
  if (!variants.empty() && device.memory && !partition)
    apply_measured_memory(variants, *device.memory);
  if (variants.empty()) {
    GpuSpec& card = variants.emplace_back();
    card.name = device.name.empty() ? "GPU " + device.pci_id : device.name;
    card.vendor = device.vendor;
    card.usable = device.memory;
    if (device.memory) card.vram_gb = std::round(device.memory->in_gib());
    card.cc = device.cc;
    card.target = device.cc ? cuda_target(*device.cc) : device.target;
  }
  return make_gpu_model(std::move(variants), device.name.empty() ? device.target : device.name);
}

Bytes kernel_size(std::string_view text) {
  constexpr int64_t kKib = 1024;
  return Bytes(
      std::clamp<int64_t>(to_integer(cut(text, ' ').first).value_or(0), 0, int64_t{1} << 40) *
      kKib);
}

Bytes host_memory(Bytes total, const std::vector<Device>& devices, const GpuCatalogue& catalogue,
                  const std::string& numa) {
  const auto is_coherent = [&](const Device& device) {
    return identify_device(device, catalogue).has("coherent");
  };
  if (std::ranges::none_of(devices, is_coherent)) return total;
  Bytes memory;
  for (const std::string& name : list_folder(numa)) {
    const std::string folder = fmt::format("{}/{}", numa, name);
    if (!name.starts_with("node") || first_line_of(folder + "/cpulist").empty()) continue;
    const std::string text = read_file(folder + "/meminfo").value_or("");
    memory += kernel_size(property(text, fmt::format("Node {} MemTotal", name.substr(4)), ':'));
  }
  return memory > Bytes() ? Bytes::mib(memory.in_mib()) : total;
}

int active_infiniband_ports(const std::string& adapters) {
  int count = 0;
  for (const std::string& adapter : numbered_folders(adapters)) {
    for (const std::string& port : numbered_folders(adapter + "/ports")) {
      const bool active = first_line_of(port + "/state").contains("ACTIVE");
      if (active && first_line_of(port + "/link_layer") == "InfiniBand") ++count;
    }
  }
  return count;
}

std::string PciDevice::gpu_vendor(const GpuCatalogue& catalogue) const {
  if (!kind.starts_with("03") && !kind.starts_with("12")) return "";
  if (id.starts_with("10de")) return "nvidia";
  const auto& specs = catalogue.specs();
  const auto known =
      std::ranges::find_if(specs, [&](const GpuSpec& spec) { return contains(spec.pci_ids, id); });
  return known != specs.end() ? known->vendor : "";
}

Result<NvidiaReports> ask_nvidia_smi(const CommandRunner& run, bool with_details) {
  const auto query = [](std::string_view more) {
    return nvidia_smi({fmt::format("--query-gpu=uuid,name,memory.total,mig.mode.current{}", more),
                       "--format=csv"});
  };
  std::vector<Command> commands = {query(",compute_cap"), nvidia_smi({"-L"}),
                                   nvidia_smi({"topo", "-m"})};
  if (with_details) commands.push_back(nvidia_smi({"-q"}));
  auto outputs = run(commands);
  if (!outputs) return engine_failure("nvidia-smi cannot be asked: " + outputs.error().cause, "");
  outputs->resize(4);
  CommandOutput& table = outputs->front();
  // Drivers before 510 do not have that field.
  if (table.status != 0 && (table.out + table.err).contains("compute_cap"))
    table = HETQ_TRY(run({query("")})).front();
  if (table.out.contains("No devices were found")) return {};
  if (table.timed_out) return engine_failure("nvidia-smi hangs", "");
  if (table.status != 0) {
    return engine_failure(
        fmt::format("nvidia-smi fails: {}", cut(trim(table.out + table.err), '\n').first), "");
  }
  return NvidiaReports{table.out, (*outputs)[1].out, (*outputs)[2].out, (*outputs)[3].out};
}

Result<std::vector<Device>> nvidia_devices(const NvidiaReports& reports,
                                           const std::string& capabilities) {
  std::vector<Device> devices = HETQ_TRY(read_nvidia_devices(reports.table, reports.listing));
  add_nvidia_topology(devices, nvidia_cards(reports.table), reports.topology);
  add_nvidia_files(devices, reports.details, capabilities);
  return devices;
}

std::string nvidia_driver(const NvidiaReports& reports) {
  const std::vector<SmiRow> rows = smi_rows(reports.table);
  const std::string_view listed = rows.empty() ? "" : rows[0].cell("driver_version");
  return std::string(listed.empty() ? property(reports.details, "Driver Version", ':') : listed);
}

Machine discover_machine(bool with_device_files) {
  Machine machine{.name = host_name(),
                  .arch = host_arch(),
                  .infiniband_rails = active_infiniband_ports("/sys/class/infiniband")};
  machine.cpu_ids = usable_cpus();
  machine.cpus = static_cast<int>(machine.cpu_ids.size());
  machine.memory = Bytes::mib(Bytes(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)).in_mib());
  machine.cpu = property(read_file("/proc/cpuinfo").value_or(""), "model name", ':');
  if (!find_on_path("nvidia-smi", X_OK).empty()) {
    auto found =
        ask_nvidia_smi(run_commands, with_device_files).and_then([](const NvidiaReports& reports) {
          return nvidia_devices(reports, "/proc/driver/nvidia/capabilities");
        });
    if (found) machine.devices = std::move(*found);
    if (!found)
      machine.problems.push_back(found.error().cause +
                                 "; no NVIDIA GPU can be used until it works");
  } else if (path_exists("/proc/driver/nvidia/gpus")) {
    machine.problems.emplace_back(
        "the NVIDIA driver is loaded, but nvidia-smi is not on PATH; its GPUs cannot be used");
  }
  std::ranges::move(read_amd_devices("/sys/class/kfd/kfd/topology", kNumaFolder),
                    std::back_inserter(machine.devices));
  const GpuCatalogue& catalogue = *builtin_catalogue();
  std::ranges::move(read_intel_devices("/sys/class/drm", catalogue),
                    std::back_inserter(machine.devices));
  machine.memory = host_memory(machine.memory, machine.devices, catalogue, kNumaFolder);
  return machine;
}

}  // namespace hetq
