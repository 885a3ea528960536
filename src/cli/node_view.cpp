#include "cli/node_view.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

std::string known_parts(Strings parts) {
  std::erase(parts, "");
  return join(parts, ", ");
}

std::string around(std::string_view before, const std::string& value, std::string_view after = "") {
  return value.empty() ? "" : fmt::format("{}{}{}", before, value, after);
}

std::string cpu_words(const Node& node) {
  const Hardware& hardware = *node.hardware;
  if (hardware.cpus == 0) return "";
  return known_parts({fmt::format("{} ({} in use)", hardware.cpus, node.used.cpus),
                      hardware.sockets > 0 ? counted(hardware.sockets, "socket") : "",
                      counted(hardware.cpus / hardware.threads_per_core, "core")});
}

std::string set_words(const Node& node, size_t index) {
  const GpuSet& set = node.hardware->gpus[index];
  const GpuModel& model = *set.model;
  return fmt::format("{} x {}: ", node.gpus_in(index), model.name) +
         known_parts({node.gpu_use_unknown ? "" : fmt::format("{} free", node.free_gpus(index)),
                      around("", model.span(&GpuSpec::vram_gb), " GB"),
                      model.shared(&GpuSpec::target),
                      link_words(model.shared(&GpuSpec::link)) +
                          around(" at ", model.span(&GpuSpec::link_gbs), " GB/s"),
                      around("type ", set.type), around("driver ", set.driver),
                      around("", upper(set.mode), " mode"), around("pool ", set.pool),
                      node.pooled && node.queued ? fmt::format("up to {}", set.count) : ""});
}

std::string linked_to(const GpuSet& set, size_t gpu) {
  const std::string link = set.model->shared(&GpuSpec::link);
  if (set.links.empty())
    return set.count < 2 || link.empty() || link == "none" ? "" : (link == "pcie" ? "none" : "all");
  Strings peers;
  const auto cells = split(set.links[gpu], ',');
  for (size_t other = 0; other < cells.size(); ++other) {
    if (to_integer(cells[other]) > 0) peers.push_back(std::to_string(other));
  }
  return peers.empty() ? "none" : join(peers, ",");
}

std::string wiring_table(const Node& node, Screen screen) {
  std::vector<std::vector<Cell>> rows;
  for (const GpuSet& set : node.hardware->gpus) {
    for (size_t gpu = 0; gpu < static_cast<size_t>(std::min(set.count, node.gpus_held())); ++gpu) {
      const auto of = [&](const Strings& list) { return gpu < list.size() ? list[gpu] : ""; };
      rows.push_back({std::to_string(rows.size()), set.model->name, of(set.cores),
                      linked_to(set, gpu), of(set.device_files)});
    }
  }
  if (rows.empty()) return "";
  return "\n" + render_table({{"GPU"}, {"MODEL"}, {"NEAR CORES"}, {"LINKED TO"}, {"DEVICE", 1}},
                             std::move(rows), screen);
}

}  // namespace

std::string node_view(const Survey& survey, Screen screen) {
  const size_t index = survey.nodes.front().first;
  const Node& node = survey.cluster.nodes[index];
  const Hardware& hardware = *node.hardware;
  const HostFacts& host = hardware.host;
  std::string text;
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += printable(fmt::format("{:<14}{}", label, value)) + "\n";
  };
  Strings where;
  for (const Partition& partition : survey.cluster.partitions) {
    if (contains(partition.nodes, index))
      where.push_back(partition.name + (partition.up ? "" : " (down)"));
  }
  add("Node", node.name);
  add("State", std::string(node.state_word()) + around(": ", node.reason));
  add("Partitions", join(where, ", "));
  if (node.ssh)
    add("SSH", node.login ? "login node"
                          : "yes" + around(", with account ", in_words(node.accounts, "or")));
  add("Processor", known_parts({host.cpu, host.arch, host.uarch,
                                host.ghz ? fmt::format("{:g} GHz", *host.ghz) : ""}));
  add("CPUs", cpu_words(node));
  add("Caches", join(host.caches, ", "));
  if (hardware.memory > Bytes())
    add("Memory", fmt::format("{} ({} in use)", memory_words(hardware.memory),
                              memory_words(node.used.memory)));
  for (size_t i = 0; i < host.numa.size(); ++i)
    add(fmt::format("NUMA {}", i), "CPUs " + host.numa[i]);
  if (host.infiniband_rails)
    add("InfiniBand", host.infiniband_rails > 0 ? counted(*host.infiniband_rails, "rail") : "none");
  if (host.confidential) add("Confidential", *host.confidential ? "supported" : "not supported");
  for (size_t i = 0; i < hardware.gpus.size(); ++i) add(i == 0 ? "GPUs" : "", set_words(node, i));
  for (const GpuNote& note : node.gpu_notes)
    add(fmt::format("GPU {}", note.number), (note.drained ? "drained: " : "") + note.reason);
  add("Other GRES", join(hardware.other_gres_text, ", "));
  add("Tags", join(hardware.tags, ", "));
  add("Notes", node.notes);
  return text + wiring_table(node, screen);
}

}  // namespace hetq
