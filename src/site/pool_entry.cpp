#include "site/pool_entry.hpp"

#include <fmt/format.h>

#include <span>

#include "model/hostlist.hpp"

namespace hetq {

Pool read_pool_entry(TomlTable& entry) {
  constexpr int kMostPooledGpus = 1024;
  Pool pool{.place = entry.place("gpus")};
  entry.require("name", pool.name);
  entry.read("fabric", pool.fabric);
  entry.read("gpus", pool.gpus);
  if (pool.gpus > kMostPooledGpus)
    entry.fail("gpus", fmt::format("a pool has at most {} GPUs", kMostPooledGpus),
               "Check the number.");
  entry.read("most_per_host", pool.most_per_host);
  entry.read_with("pinned", pool.pinned, expand_hosts);
  entry.read_with("move_time", pool.move_time, parse_duration);
  entry.read_with("return_after", pool.return_after, parse_duration);
  entry.read_with("timeout", pool.timeout, parse_duration);
  if (pool.move_time > std::chrono::days(1))
    entry.fail("move_time", "that is over a day", "Write it like \"1:30\", for 90 seconds.");
  if (pool.timeout == Duration(0))
    entry.fail("timeout", "that leaves no time", "Write it like \"5:00\".");
  entry.read("redfish", pool.redfish);
  entry.read("credentials", pool.credentials);
  entry.read("ca_file", pool.ca_file);
  entry.read("zone", pool.zone);
  entry.read("command", pool.command);
  entry.read("host_command", pool.host_command);
  if (!pool.redfish.empty() && !pool.redfish.starts_with("https://"))
    entry.fail("redfish", "Redfish is reached only over TLS",
               "Write it like https://fabric.example.org.");
  if (!pool.redfish.empty() && !pool.command.empty())
    entry.fail("command", "a pool is driven by Redfish or by a command",
               "Keep one of the two keys.");
  if (!pool.redfish.empty() && pool.credentials.empty())
    entry.fail("redfish", "there are no credentials",
               "Add credentials = \"/path\", a file with USER:PASSWORD.");
  if (pool.driven() && pool.host_command.empty())
    entry.fail(pool.redfish.empty() ? "command" : "redfish",
               "nothing stops and starts slurmd on the pool's hosts", "Add a host_command.");
  return pool;
}

Status check_pool_hosts(const Pool& pool, const Cluster& site) {
  for (const std::string& name : pool.pinned) {
    if (!contains(pool.hosts, name))
      return at(pool.place,
                bad_input(fmt::format("{} is pinned, but is no host of pool {}", name, pool.name),
                          suggest(name, pool.hosts, "Remove it.")));
  }
  const GpuSet* first = nullptr;
  for (const Node& node :
       pool.driven() ? std::span<const Node>(site.nodes) : std::span<const Node>()) {
    const std::vector<GpuSet>& sets = node.hardware->gpus;
    if (std::ranges::find(sets, pool.name, &GpuSet::pool) == sets.end() ||
        contains(pool.pinned, node.name))
      continue;
    if (first == nullptr) first = sets.data();
    if (sets.size() == 1 && sets[0].type == first->type) continue;
    return at(node.place,
              bad_input(fmt::format("hetq moves one kind of GPU in a pool, and {} has another",
                                    node.name),
                        "Make a pool of each kind, with hosts of its own, or pin this host."));
  }
  return {};
}

}  // namespace hetq
