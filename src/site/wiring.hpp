// How a machine's parts are joined: links between GPUs, their nearest CPUs, their device files.
#pragma once

#include "site/discover.hpp"

namespace hetq {

/// "0-3,8" as 0, 1, 2, 3 and 8. Nothing for other text.
std::vector<int> parse_cpu_list(std::string_view text);

/// Those that this process may use, with the threads of a core together.
std::vector<int> usable_cpus();

/// From `nvidia-smi topo -m`, whose rows are `cards`.
void add_nvidia_topology(std::vector<Device>& devices, const Strings& cards,
                         std::string_view matrix);

/// What that matrix alone tells: cards of an unknown model.
std::vector<Device> cards_in_topology(std::string_view matrix);

/// From `nvidia-smi -q` and, for MIG slices, a folder laid out like
/// /proc/driver/nvidia/capabilities.
void add_nvidia_files(std::vector<Device>& devices, std::string_view report,
                      const std::string& capabilities);

}  // namespace hetq
