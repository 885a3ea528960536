#include "slurmtext/update_keys.hpp"

#include <fmt/format.h>

#include <array>

#include "model/units.hpp"

namespace hetq {
namespace {

/// Where an option has several keys, the first is the one to write.
constexpr auto kKeys = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"time", "TimeLimit"},
    {"time-min", "TimeMin"},
    {"job-name", "JobName"},
    {"job-name", "Name"},
    {"comment", "Comment"},
    {"partition", "Partition"},
    {"account", "Account"},
    {"qos", "QOS"},
    {"reservation", "ReservationName"},
    {"constraint", "Features"},
    {"prefer", "Prefer"},
    {"nodelist", "ReqNodeList"},
    {"nodelist", "NodeList"},
    {"exclude", "ExcNodeList"},
    {"nodes", "NumNodes"},
    {"ntasks", "NumTasks"},
    {"ntasks-per-node", "TasksPerNode"},
    {"cpus-per-task", "CPUsPerTask"},
    {"mincpus", "MinCPUsNode"},
    {"mem", "MinMemoryNode"},
    {"mem-per-cpu", "MinMemoryCPU"},
    {"gres", "Gres"},
    {"gpus-per-node", "TresPerNode"},
    {"gpus", "TresPerJob"},
    {"dependency", "Dependency"},
    {"begin", "StartTime"},
    {"begin", "EligibleTime"},
    {"nice", "Nice"},
    {"throttle", "ArrayTaskThrottle"},
    {"output", "StdOut"},
    {"wckey", "WCKey"},
});

bool counts_gpus(std::string_view option) { return option.starts_with("gpus"); }

}  // namespace

Strings changeable_options() {
  Strings names;
  for (const auto& key : kKeys) add_unique(names, key.first);
  return names;
}

Result<std::string> update_key(const Setting& setting) {
  const auto* key = std::ranges::find(kKeys, setting.name, [](auto& each) { return each.first; });
  if (key == kKeys.end())
    return bad_input(fmt::format("Slurm cannot change --{}", setting.name),
                     "Cancel the job and submit it again.");
  std::string value = setting.value;
  if (setting.name.starts_with("mem") && !value.empty())
    value = std::to_string(HETQ_TRY(parse_memory(value)).in_mib());
  if (counts_gpus(setting.name) && !value.empty()) value = "gres:gpu:" + value;
  return fmt::format("{}={}", key->second, value);
}

std::string update_flag(std::string_view key, std::string_view value) {
  constexpr size_t kShortest = 3;
  if (lower(key) == "requeue") return value == "0" ? "--no-requeue" : "--requeue";
  for (const auto& [option, name] : kKeys) {
    if (key.size() < kShortest || !lower(name).starts_with(lower(key))) continue;
    const size_t gpu = counts_gpus(option) ? value.find("gpu") : std::string_view::npos;
    if (gpu != std::string_view::npos) value.remove_prefix(std::min(gpu + 4, value.size()));
    return fmt::format("--{}={}", option, value);
  }
  return "";
}

}  // namespace hetq
