#include "site/published.hpp"

#include <fmt/format.h>

#include <cmath>

#include "model/gpu_tags.hpp"
#include "model/identify.hpp"

namespace hetq {
namespace {

/// Each APU or superchip is a socket of its own.
void add_affinity(Hardware& hardware) {
  if (hardware.gpus.size() != 1) return;
  GpuSet& set = hardware.gpus[0];
  const std::string form = set.model->shared(&GpuSpec::form);
  if ((form != "apu" && form != "superchip") || !set.cores.empty() || set.count == 0) return;
  const bool whole = !set.model->shared(&GpuSpec::is_slice);
  if (hardware.sockets == 0 && whole &&
      hardware.cpus % (set.count * hardware.threads_per_core) == 0)
    hardware.sockets = set.count;
  if (hardware.sockets == 0 || set.count % hardware.sockets != 0) return;
  for (int gpu = 0; gpu < set.count; ++gpu)
    set.cores.push_back(cores_of_socket(hardware, gpu / (set.count / hardware.sockets)));
}

}  // namespace

Cluster as_published(Cluster site) {
  identify_hardware(site);
  if (site.gpu_tags != false) add_gpu_tags(site);
  change_hardware(site, [](Hardware& hardware) {
    hardware.memory = safe_memory(hardware);
    add_affinity(hardware);
  });
  for (Node& node : site.nodes) {
    if (!site.weights_stated) node.weight = derived_weight(*node.hardware);
  }
  return site;
}

int derived_weight(const Hardware& hardware) {
  constexpr int kAboveAnyHost = 10'000;
  constexpr double kGibPerStep = 64;
  double gpu = 0;
  for (const GpuSet& set : hardware.gpus) {
    const GpuSpec& spec = set.model->variants.front();
    gpu = std::max(
        gpu, kAboveAnyHost + 100 * spec.vram_gb.value_or(0) + spec.bandwidth_gbs.value_or(0) / 100);
  }
  const double weight = gpu > 0 ? gpu : 1 + std::floor(hardware.memory.in_gib() / kGibPerStep);
  return static_cast<int>(std::min(weight, 1e9));
}

Bytes safe_memory(const Hardware& hardware) {
  // What a GPU allocates there escapes the job's cgroup. LLNL's guide to El Capitan advises 118 GB
  // of an MI300A's 128.
  constexpr double kSafeShareOfUnified = 118.0 / 128;
  constexpr Bytes kMostBesideGrace = Bytes::gib(480);
  double unified_gb = 0;
  double superchip_gb = 0;
  int superchips = 0;
  for (const GpuSet& set : hardware.gpus) {
    const GpuSpec& spec = set.model->variants.front();
    const bool is_superchip = set.model->shared(&GpuSpec::form) == "superchip" && !spec.is_slice;
    if (set.model->has("unified")) {
      unified_gb += set.count * spec.vram_gb.value_or(0);
    } else if (is_superchip) {
      superchip_gb += set.count * spec.vram_gb.value_or(0);
      superchips += set.count;
    }
  }
  const auto gib = [](double size) { return Bytes::mib(static_cast<int64_t>(size * 1024)); };
  if (unified_gb > 0) return std::min(hardware.memory, gib(unified_gb * kSafeShareOfUnified));
  // More than Grace can have: the figure counts the GPU's HBM, as `slurmd -C` does.
  if (superchips > 0 && hardware.memory > kMostBesideGrace * superchips)
    return std::min(hardware.memory - gib(superchip_gb), kMostBesideGrace * superchips);
  return hardware.memory;
}

std::string cores_of_socket(const Hardware& hardware, int socket) {
  const int cores =
      std::max(1, hardware.cpus / hardware.threads_per_core / std::max(1, hardware.sockets));
  return cores == 1 ? std::to_string(socket)
                    : fmt::format("{}-{}", socket * cores, (socket + 1) * cores - 1);
}

}  // namespace hetq
