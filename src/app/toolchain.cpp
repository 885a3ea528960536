#include "app/toolchain.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <list>

#include "match/need.hpp"
#include "model/hostlist.hpp"
#include "site/binary_file.hpp"
#include "sys/process.hpp"

namespace hetq {
namespace {

/// None unless every name in the list is a node's.
std::vector<const Node*> nodes_named(const std::string& list, const Cluster& cluster) {
  const auto index = cluster.node_index();
  std::vector<const Node*> nodes;
  for (const std::string& name : expand_hosts(list).value_or(Strings())) {
    const auto found = index.find(name);
    if (found == index.end()) return {};
    nodes.push_back(&cluster.nodes[found->second]);
  }
  return nodes;
}

Result<Need> gpu_need(const std::string& name, const Cluster& cluster) {
  const Result<Need> target = Need::parse("target=" + name, cluster);
  return target ? target : Need::parse("gpu=" + name, cluster);
}

class TargetFinder {
 public:
  TargetFinder(const Cluster& cluster, std::string_view host_arch)
      : cluster_(cluster), host_arch_(host_arch) {}

  Status add(const std::string& name) {
    if (const auto nodes = nodes_named(name, cluster_); !nodes.empty()) {
      const std::vector<BuildTarget> own = build_targets(nodes);
      if (own.empty())
        return answer_no(fmt::format("{} has no GPU in use", name),
                         "`hetq gpus` lists the nodes that do.");
      targets.insert(targets.end(), own.begin(), own.end());
      return {};
    }
    const Result<Need> need = gpu_need(name, cluster_);
    if (!need) {
      Strings known = cluster_.catalogue->aliases();
      for (const Node& node : cluster_.nodes) known.push_back(node.name);
      return bad_input(fmt::format("'{}' is not a GPU, a node or a file", name),
                       suggest(name, known, "`hetq gpus` lists the GPUs and their nodes."));
    }
    const size_t before = targets.size();
    for (const BuildTarget& target : build_targets(cluster_)) {
      if (need->judge({nullptr, target.gpus}) == Truth::kTrue) targets.push_back(target);
    }
    if (targets.size() == before) add_from_catalogue(name, *need);
    if (targets.size() > before) return {};
    return bad_input(fmt::format("the catalogue has no '{}'", name),
                     "`hetq gpus --catalogue` lists the GPUs.");
  }

  std::vector<BuildTarget> targets;
  Strings notes;

 private:
  void add_from_catalogue(const std::string& name, const Need& need) {
    Strings seen;
    for (const GpuSpec& spec : cluster_.catalogue->specs()) {
      GpuSet set{.model = std::make_shared<const GpuModel>(GpuModel{spec.family, {spec}})};
      if (need.judge({nullptr, &set}) != Truth::kTrue || contains(seen, spec.target)) continue;
      seen.push_back(spec.target);
      targets.push_back({&absent_.emplace_back(std::move(set)),
                         spec.host_arch.empty() ? std::string(host_arch_) : spec.host_arch});
    }
    notes.push_back(fmt::format("there is no {} here", name));
  }

  const Cluster& cluster_;
  std::string_view host_arch_;
  std::list<GpuSet> absent_;
};

}  // namespace

std::string binary_path(const std::string& operand, const Cluster& cluster) {
  if (operand.contains("/")) return operand;
  if (!nodes_named(operand, cluster).empty() || gpu_need(operand, cluster)) return "";
  return path_exists(operand) ? operand : find_on_path(operand, X_OK);
}

Result<BinaryReport> inspect_binary(const std::string& path, const Cluster& cluster) {
  BinaryReport report{HETQ_TRY(read_binary(path))};
  report.verdicts = judge_binary(report.binary, cluster);
  std::set<std::string_view> able;
  for (const BinaryVerdict& verdict : report.verdicts) {
    if (verdict.runs != BinaryVerdict::Runs::kNo)
      able.insert(verdict.nodes.begin(), verdict.nodes.end());
  }
  for (const Node& node : cluster.nodes) {
    if (able.contains(node.name)) report.runs_on.push_back(node.name);
  }
  return report;
}

Result<BuildReport> advise_build(const Strings& names, const Cluster& cluster,
                                 std::string_view host_arch) {
  TargetFinder finder(cluster, host_arch);
  for (const std::string& operand : names) {
    for (const std::string& name : split_list(operand)) HETQ_TRY(finder.add(name));
  }
  if (names.empty()) finder.targets = build_targets(cluster);
  if (finder.targets.empty())
    return answer_no("there is no GPU here", "Name one, as in `hetq toolchain h100`, or a binary.");
  if (cluster.compilers.empty())
    finder.notes.emplace_back(
        "no compilers are known here; a site file can list them as [[compiler]]");
  return BuildReport{recipes_for(finder.targets, cluster, host_arch), std::move(finder.notes)};
}

}  // namespace hetq
