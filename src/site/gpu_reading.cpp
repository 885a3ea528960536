#include "site/gpu_reading.hpp"

#include <fmt/format.h>

#include "site/nvidia_smi.hpp"

namespace hetq {
namespace {

void read_nvidia(const Strings& cards, GpuReading& reading) {
  constexpr std::string_view kErrors = "ecc.errors.uncorrected.volatile.total";
  auto outputs =
      run_commands(
          {nvidia_smi({"--query-compute-apps=gpu_uuid,pid,used_gpu_memory", "--format=csv"}),
           nvidia_smi({fmt::format("--query-gpu=uuid,{}", kErrors), "--format=csv"})})
          .value_or(std::vector<CommandOutput>(2, {.status = 1}));
  for (const SmiRow& row : smi_rows(outputs[0].out)) {
    const auto pid = to_integer(row.cell("pid"));
    if (!pid) continue;
    reading.processes.push_back({std::string(row.cell("gpu_uuid")), static_cast<pid_t>(*pid),
                                 row.size("used_gpu_memory").value_or(Bytes())});
  }
  // A card that has fallen off the bus fails the command, but the others are still listed.
  for (const SmiRow& row : smi_rows(outputs[1].out))
    reading.ecc_errors[std::string(row.cell("uuid"))] = to_integer(row.cell(kErrors)).value_or(0);
  const bool hangs = outputs[0].timed_out || outputs[1].timed_out;
  // A driver that answers the first question and not the second still works.
  const bool lists_cards = !reading.ecc_errors.empty() || outputs[0].status != 0;
  for (const std::string& card : cards) {
    if (hangs || (lists_cards && !reading.ecc_errors.contains(card)))
      reading.silent[card] = hangs ? "nvidia-smi hangs" : "nvidia-smi no longer shows it";
  }
}

void read_amd(const Device& device, const std::string& sys_class, GpuReading& reading) {
  // The runtime takes a little on every GPU that a process can see, used or not.
  constexpr Bytes kLeastUse = Bytes::mib(32);
  const std::string processes = sys_class + "/kfd/kfd/proc";
  for (const std::string& pid : list_folder(processes)) {
    const Bytes used(
        to_integer(first_line_of(fmt::format("{}/{}/vram_{}", processes, pid, device.card)))
            .value_or(0));
    if (used >= kLeastUse)
      reading.processes.push_back(
          {device.card, static_cast<pid_t>(to_integer(pid).value_or(0)), used});
  }
  const std::string counts = read_file(fmt::format("{}/drm/{}/device/ras/umc_err_count", sys_class,
                                                   base_name(device.files.front())))
                                 .value_or("");
  reading.ecc_errors[device.card] = to_integer(property(counts, "ue", ':')).value_or(0);
}

}  // namespace

bool is_watchable(const Device& device) { return !device.card.empty(); }

GpuReading read_gpus(const std::vector<Device>& devices, const std::string& sys_class) {
  GpuReading reading;
  Strings nvidia;
  for (const Device& device : devices) {
    if (!is_watchable(device)) continue;
    if (device.vendor == "nvidia") add_unique(nvidia, device.card);
    if (device.vendor == "amd") read_amd(device, sys_class, reading);
  }
  if (!nvidia.empty()) read_nvidia(nvidia, reading);
  return reading;
}

}  // namespace hetq
