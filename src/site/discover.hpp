// Finds this machine's hardware. No GPU library is linked: NVIDIA's facts come from nvidia-smi,
// and AMD's and Intel's from sysfs, so captures of either can be replayed.
#pragma once

#include <vector>

#include "model/cluster.hpp"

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

/// The memory of the NUMA nodes that have CPUs, from a folder laid out like
/// /sys/devices/system/node. A GH200 shows its HBM as further nodes, with none.
Bytes memory_beside_cpus(const std::string& nodes);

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
