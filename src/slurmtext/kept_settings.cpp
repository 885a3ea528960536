#include "slurmtext/kept_settings.hpp"

#include <fmt/format.h>

#include <span>

#include "model/hostlist.hpp"

namespace hetq {
namespace {

using Keys = std::initializer_list<std::string_view>;
/// A key that scontrol shows, and the value that says nothing.
using Shown = std::pair<std::string_view, std::string_view>;

constexpr auto kShownOfNodes = std::to_array<Shown>({{"NodeAddr", ""},
                                                     {"NodeHostName", ""},
                                                     {"BcastAddr", ""},
                                                     {"Port", ""},
                                                     {"TmpDisk", "0"},
                                                     {"MemSpecLimit", "0"},
                                                     {"CoreSpecCount", "0"},
                                                     {"CPUSpecList", ""},
                                                     {"CpuBind", ""},
                                                     {"RestrictedCoresPerGPU", "0"}});

constexpr auto kShownOfPartitions = std::to_array<Shown>({{"AllowGroups", "ALL"},
                                                          {"AllowQos", "ALL"},
                                                          {"AllocNodes", "ALL"},
                                                          {"DenyAccounts", ""},
                                                          {"DenyQos", ""},
                                                          {"Alternate", ""},
                                                          {"QOS", ""},
                                                          {"CpuBind", ""},
                                                          {"DisableRootJobs", "NO"},
                                                          {"Exclusive", "NO"},
                                                          {"ExclusiveUser", "NO"},
                                                          {"ExclusiveTopo", "NO"},
                                                          {"GraceTime", "0"},
                                                          {"Hidden", "NO"},
                                                          {"MinNodes", "0"},
                                                          {"LLN", "NO"},
                                                          {"MaxCPUsPerNode", "UNLIMITED"},
                                                          {"MaxCPUsPerSocket", "UNLIMITED"},
                                                          {"Priority", "1"},
                                                          {"PriorityJobFactor", "1"},
                                                          {"PriorityTier", "1"},
                                                          {"RootOnly", "NO"},
                                                          {"ReqResv", "NO"},
                                                          {"Shared", "NO"},
                                                          {"OverSubscribe", "NO"},
                                                          {"OverTimeLimit", ""},
                                                          {"SelectTypeParameters", ""},
                                                          {"DefMemPerCPU", "UNLIMITED"},
                                                          {"DefMemPerNode", "UNLIMITED"},
                                                          {"MaxMemPerCPU", "UNLIMITED"},
                                                          {"MaxMemPerNode", "UNLIMITED"},
                                                          {"TRESBillingWeights", ""},
                                                          {"ResumeTimeout", "GLOBAL"},
                                                          {"SuspendTimeout", "GLOBAL"},
                                                          {"SuspendTime", "GLOBAL"},
                                                          {"PowerDownOnIdle", "NO"},
                                                          {"Topology", ""}});

bool is_among(std::string_view key, Keys keys) {
  return std::ranges::any_of(keys, [&](std::string_view each) { return same_key(each, key); });
}

bool is_list(std::string_view key) {
  return is_among(key, {"NodeAddr", "NodeHostname", "BcastAddr", "Port"});
}

SlurmSettings written(const Record& record, Keys left_out) {
  SlurmSettings settings;
  for (const auto& [key, value] : record.fields) {
    if (!has_own_key(key) && !is_among(key, left_out)) settings.emplace_back(key, value);
  }
  return settings;
}

SlurmSettings shown(const Record& record, std::span<const Shown> keys) {
  SlurmSettings settings;
  for (const auto& [key, usual] : keys) {
    // In a saved listing, other text may follow.
    const std::string_view value = cut(record.get(key), ' ').first;
    if (!value.empty() && !same_key(value, usual))
      settings.emplace_back(key, cut(value, '(').first);
  }
  return settings;
}

/// As a host list, where that keeps their order.
std::string list_text(const Strings& values) {
  std::string folded = fold_hosts(values);
  return expand_hosts(folded).value_or(Strings()) == values ? folded : join(values, ",");
}

}  // namespace

bool has_own_key(std::string_view slurm_key) {
  return is_among(slurm_key, {"NodeName", "Sockets", "ThreadsPerCore", "RealMemory", "Feature",
                              "Features", "Gres", "Weight", "Reason", "PartitionName", "Nodes",
                              "Default", "MaxTime", "DefaultTime", "MaxNodes", "AllowAccounts"});
}

SlurmSettings kept_node_settings(const Record& record, const Hardware& hardware, bool configured) {
  SlurmSettings settings = configured
                               ? written(record, {"CPUs", "Procs", "Boards", "SocketsPerBoard",
                                                  "CoresPerSocket", "State"})
                               : shown(record, kShownOfNodes);
  // scontrol shows both, but Slurm takes only one.
  if (!configured && !setting_of(settings, "CPUSpecList").empty())
    std::erase_if(settings, [](const auto& each) { return each.first == "CoreSpecCount"; });
  const int64_t all = to_integer(record.get("CPUTot")).value_or(hardware.cpus);
  if (all != hardware.cpus) settings.emplace_back("CPUs", std::to_string(all));
  const auto cores = to_integer(record.get("CoresPerSocket"));
  if (cores && *cores != all / std::max(1, hardware.sockets) / hardware.threads_per_core)
    settings.emplace_back("CoresPerSocket", std::to_string(*cores));
  if (lower(record.get("State")).contains("cloud")) settings.emplace_back("State", "CLOUD");
  return settings;
}

SlurmSettings kept_partition_settings(const Record& record, const Record& config, bool configured) {
  SlurmSettings settings =
      configured ? written(record, {"State"}) : shown(record, kShownOfPartitions);
  if (is_among(record.get("State"), {"DRAIN", "INACTIVE"}))
    settings.emplace_back("State", upper(record.get("State")));
  if (configured) return settings;
  for (const std::string& item : split_list(record.get("JobDefaults")))
    settings.emplace_back(cut(item, '='));
  const std::string_view mode = record.get("PreemptMode");
  const std::string_view usual = config.get("PreemptMode");
  if (!mode.empty() && !same_key(mode, usual.empty() ? "OFF" : usual))
    settings.emplace_back("PreemptMode", mode);
  return settings;
}

Result<std::vector<SlurmSettings>> spread_settings(const SlurmSettings& settings,
                                                   const Strings& names) {
  std::vector<SlurmSettings> spread(names.size());
  for (const auto& [key, value] : settings) {
    const bool bare_range = same_key(key, "Port") && !value.starts_with('[');
    const Strings values = !is_list(key)
                               ? Strings{value}
                               : HETQ_TRY(expand_hosts(bare_range ? "[" + value + "]" : value));
    if (values.size() != 1 && values.size() < names.size()) {
      return bad_input(fmt::format("{} has {} for {}", key, counted(std::ssize(values), "value"),
                                   counted(std::ssize(names), "node")),
                       "Give one for each node, in the order of their names.");
    }
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string& own = values[values.size() == 1 ? 0 : i];
      if (!is_list(key) || own != names[i]) spread[i].emplace_back(key, own);
    }
  }
  return spread;
}

std::string sharing_key(const SlurmSettings& settings) {
  std::string text;
  for (const auto& [key, value] : settings)
    text += lower(key) + "=" + (is_list(key) ? "" : value) + "\n";
  return text;
}

SlurmSettings gather_settings(const std::vector<const Node*>& nodes) {
  SlurmSettings settings = nodes.front()->settings;
  for (auto& [key, value] : settings) {
    if (!is_list(key)) continue;
    Strings values;
    for (const Node* node : nodes) values.emplace_back(setting_of(node->settings, key));
    value = list_text(values);
  }
  return settings;
}

std::string settings_text(const SlurmSettings& settings) {
  Strings words;
  for (const auto& [key, value] : settings) {
    const bool quoted = value.empty() || value.contains(" ");
    words.push_back(fmt::format("{0}={2}{1}{2}", key, value, quoted ? "\"" : ""));
  }
  return join(words, " ");
}

int configured_cpus(const Node& node) {
  return static_cast<int>(
      to_integer(setting_of(node.settings, "CPUs")).value_or(node.hardware->cpus));
}

}  // namespace hetq
