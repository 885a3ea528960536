#include "site/finding.hpp"

#include <fmt/format.h>

namespace hetq {

std::string gpu_words(const std::vector<GpuSet>& gpus) {
  Strings sets;
  for (const GpuSet& set : gpus) sets.push_back(fmt::format("{} x {}", set.count, set.model->name));
  return sets.empty() ? "no GPUs" : join(sets, ", ");
}

std::string hardware_words(const Hardware& hardware) {
  Strings parts = {gpu_words(hardware.gpus)};
  if (hardware.cpus > 0) parts.push_back(counted(hardware.cpus, "CPU"));
  if (hardware.memory > Bytes()) parts.push_back(memory_words(hardware.memory));
  return join(parts, ", ");
}

}  // namespace hetq
