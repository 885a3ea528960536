// Finds this machine's hardware. No GPU library is linked: NVIDIA's facts come from nvidia-smi,
// and AMD's and Intel's from sysfs, so captures of either can be replayed.
#pragma once

#include <vector>

#include "model/cluster.hpp"
#include "sys/process.hpp"

namespace hetq {

/// One GPU or MIG slice that a job can be given.
struct Device {
  std::string vendor;
  std::string name;      ///< As the driver spells it; empty where only a PCI id is known.
  std::string pci_id;    ///< "1002:74a1".
  std::string selector;  ///< What the vendor's visibility variable calls it.
  std::optional<Bytes> memory;
  std::optional<double> cc;
  int simds = 0;  ///< AMD only.
  std::string target;
  std::string card;  ///< What the driver's reports call it, or the card that it is a slice of.
  Strings peers;     ///< The cards that NVLink or XGMI joins it to.
  std::vector<int> near_cpus;  ///< Ascending.
  Strings files;               ///< The device files through which it is used.
};

struct Machine {
  std::string name;
  int cpus = 0;  ///< Those that this process may use.
  Bytes memory;
  std::string arch;
  std::string cpu;
  int infiniband_rails = 0;
  std::vector<Device> devices;
  std::vector<int> cpu_ids;  ///< The threads of a core stand together.
  Strings problems;          ///< A driver that fails is reported here, never taken for "no GPUs".
};

/// Device files take longer to find, and only a daemon that confines jobs needs them.
Machine discover_machine(bool with_device_files);

inline constexpr const char* kNumaFolder = "/sys/devices/system/node";
inline constexpr double kLanesPerSimd = 16;

/// `total`, unless that counts a GH200's HBM, which shows as NUMA nodes without CPUs. `numa` is
/// laid out like kNumaFolder.
Bytes host_memory(Bytes total, const std::vector<Device>& devices, const GpuCatalogue& catalogue,
                  const std::string& numa);
/// From "1024 kB".
Bytes kernel_size(std::string_view text);
/// From a folder laid out like /sys/class/infiniband.
int active_infiniband_ports(const std::string& adapters);

struct PciDevice {
  std::string kind;  ///< Its class, such as "0302".
  std::string id;
  std::string driver;

  /// Empty for what is not a GPU that jobs could use.
  [[nodiscard]] std::string gpu_vendor(const GpuCatalogue& catalogue) const;
  [[nodiscard]] bool is_nvswitch() const { return kind == "0680" && id.starts_with("10de"); }
};

/// What nvidia-smi prints for --query-gpu, -L, topo -m and -q.
struct NvidiaReports {
  std::string table;
  std::string listing;
  std::string topology;
  std::string details;
};

using CommandRunner = std::function<Result<std::vector<CommandOutput>>(std::vector<Command>)>;

/// Fails where the driver does, or hangs.
Result<NvidiaReports> ask_nvidia_smi(const CommandRunner& run, bool with_details);
/// `capabilities` is laid out like /proc/driver/nvidia/capabilities.
Result<std::vector<Device>> nvidia_devices(const NvidiaReports& reports,
                                           const std::string& capabilities);
std::string nvidia_driver(const NvidiaReports& reports);

/// From `nvidia-smi --query-gpu=... --format=csv` and `nvidia-smi -L`.
Result<std::vector<Device>> read_nvidia_devices(std::string_view table, std::string_view listing);
/// From folders laid out like /sys/class/kfd/kfd/topology and /sys/devices/system/node.
std::vector<Device> read_amd_devices(const std::string& topology, const std::string& numa);
/// From a folder laid out like /sys/class/drm. Only cards in the catalogue count, which leaves out
/// integrated graphics.
std::vector<Device> read_intel_devices(const std::string& drm, const GpuCatalogue& catalogue);

/// What the driver measures overrides the catalogue.
GpuModel identify_device(const Device& device, const GpuCatalogue& catalogue);

}  // namespace hetq
