// What the drivers say is happening on the GPUs just now. Intel's tells neither.
#pragma once

#include <sys/types.h>

#include <map>

#include "site/discover.hpp"

namespace hetq {

struct GpuProcess {
  std::string card;
  pid_t pid = 0;
  Bytes memory;
};

struct GpuReading {
  std::vector<GpuProcess> processes;
  std::map<std::string, int64_t> ecc_errors;  ///< Uncorrectable ones since the last reset, by card.
  std::map<std::string, std::string> silent;  ///< The cards of which nothing is known, and why.
};

/// Whether read_gpus() can tell anything of it.
bool is_watchable(const Device& device);

/// May take as long as a driver's time-out. `sys_class` is laid out like /sys/class.
GpuReading read_gpus(const std::vector<Device>& devices,
                     const std::string& sys_class = "/sys/class");

}  // namespace hetq
