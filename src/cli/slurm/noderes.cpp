// The command with which Discovery's users list nodes. Its options are that site's; its layout is
// hetq's.
#include <fmt/format.h>

#include "cli/console.hpp"
#include "cli/slurm/node_facts.hpp"

namespace hetq::slurm {
namespace {

Result<int> run_noderes(const Arguments& arguments, const Client& client) {
  const LocalCluster local = HETQ_TRY(client.describe());
  const Cluster& cluster = local.cluster;
  for (const std::string& name : split_list(arguments.value("partition"))) {
    if (cluster.find_partition(name) == nullptr)
      return bad_input(fmt::format("there is no partition '{}'", name), "`sinfo` lists them.");
  }
  const bool free = arguments.has("free");
  const auto partitions = cluster.partitions_by_node();
  std::vector<std::vector<Cell>> rows;
  for (const size_t index : queued_nodes(cluster)) {
    const NodeFacts n(local, index);
    Strings names;
    for (const Partition* partition : partitions[index]) {
      if (arguments.admits("partition", partition->name)) names.push_back(partition->name);
    }
    Strings gpus;
    for (size_t set = 0; set < n.hardware.gpus.size(); ++set) {
      const int count = free ? n.node.free_gpus(set) : n.node.gpus_in(set);
      if (count > 0) gpus.push_back(fmt::format("{}:{}", n.hardware.gpus[set].type, count));
    }
    const Usage used = free ? n.node.used : Usage();
    if (names.empty() || (arguments.has("gpu") && gpus.empty()) ||
        (free && (n.out() || used.cpus == n.hardware.cpus)))
      continue;
    rows.push_back({n.node.name, join(names, ","), n.long_state(), n.hardware.host.cpu,
                    std::to_string(n.hardware.cpus - used.cpus),
                    memory_flag(n.hardware.memory - used.memory),
                    gpus.empty() ? "-" : join(gpus, ",")});
  }
  print(render_table(
      {{"NODE"}, {"PARTITION"}, {"STATE"}, {"CPU MODEL"}, {"CPUS"}, {"MEMORY"}, {"GPUS"}},
      std::move(rows), {}));
  return 0;
}

}  // namespace

Command noderes() {
  return {"noderes",
          "noderes [OPTION]...\nList nodes with their configured resources, or with those that are "
          "free.",
          {{"configured", 'c'}, {"free", 'f'}, {"gpu", 'g'}, {"partition", 'p', Arity::kRequired}},
          {},
          run_noderes};
}

}  // namespace hetq::slurm
