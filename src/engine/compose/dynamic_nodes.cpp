#include "engine/compose/dynamic_nodes.hpp"

#include <fmt/format.h>

#include "model/pools.hpp"
#include "slurmtext/cluster_text.hpp"

namespace hetq {
namespace {

constexpr const char* kComposersOnly = "Only root and Slurm's user can change nodes.";

}  // namespace

bool DynamicNode::drained_by_us() const { return drained && reason.starts_with(kComposerMark); }

std::string DynamicNode::others_drain() const {
  if (!drained || drained_by_us()) return "";
  return reason.empty() ? "drained" : reason;
}

Result<std::map<std::string, DynamicNode>> DynamicNodes::read(const Strings& hosts) const {
  const Command command = show_records("node");
  const CommandOutput output = HETQ_TRY(slurm_.run(command));
  HETQ_TRY(check_call(command, output));
  std::map<std::string, DynamicNode> nodes;
  for (const Record& record : parse_scontrol(output.out, "NodeName", "scontrol show node")) {
    const std::string state = lower(record.get("State"));
    if (!contains(hosts, record.get("NodeName")) || state.contains("future")) continue;
    const auto any = [&](std::initializer_list<std::string_view> words) {
      return std::ranges::any_of(words,
                                 [&](std::string_view word) { return state.contains(word); });
    };
    Hardware hardware;
    HETQ_TRY(add_gres(record.get("Gres"), hardware));
    std::string_view reason = record.get("Reason");
    if (reason.ends_with(']')) reason = trim(reason.substr(0, reason.rfind('[')));
    nodes[std::string(record.get("NodeName"))] = {
        hardware.gpu_count(), any({"alloc", "mixed", "completing"}), any({"drain", "down", "fail"}),
        !any({"*", "not_responding", "invalid_reg"}), std::string(reason)};
  }
  return nodes;
}

Status DynamicNodes::drain(const std::string& host, std::string_view reason) const {
  return slurm_.change(
      {"scontrol", "update", "NodeName=" + host, "State=DRAIN", fmt::format("Reason={}", reason)},
      kComposersOnly);
}

Status DynamicNodes::resume(const std::string& host) const {
  return slurm_.change({"scontrol", "update", "NodeName=" + host, "State=RESUME"}, kComposersOnly);
}

Status DynamicNodes::remove(const std::string& host) const {
  Status removed = slurm_.change({"scontrol", "delete", "NodeName=" + host}, kComposersOnly);
  return !removed && removed.error().cause.contains("Invalid node name") ? Status() : removed;
}

Status DynamicNodes::keep_position(const std::string& host) const {
  return slurm_.change({"scontrol", "create", "NodeName=" + host, "State=FUTURE"}, kComposersOnly);
}

}  // namespace hetq
