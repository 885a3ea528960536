#include <fmt/ranges.h>

#include <deque>
#include <set>

#include "cli/console.hpp"
#include "cli/slurm/fields.hpp"
#include "cli/slurm/node_facts.hpp"
#include "model/hostlist.hpp"

namespace hetq::slurm {
namespace {

using enum Arity;
using std::to_string;

/// Nodes that look the same in every column that is printed.
struct Group {
  const Partition* partition = nullptr;
  std::vector<const NodeFacts*> nodes;

  [[nodiscard]] const NodeFacts& first() const { return *nodes.front(); }
};
using G = const Group&;
using N = const NodeFacts&;

std::string node_text(std::string_view text) { return std::string(text); }

/// The smallest, with a + if there are larger.
std::string least(G g, int64_t (*value)(N)) {
  const auto [low, high] =
      std::ranges::minmax(g.nodes, {}, [&](auto* node) { return value(*node); });
  return to_string(value(*low)) + (value(*high) > value(*low) ? "+" : "");
}

std::string cores(G g) {
  return least(g, [](N n) -> int64_t { return n.cores(); });
}
std::string threads(G g) {
  return least(g, [](N n) -> int64_t { return n.hardware.threads_per_core; });
}

std::string names(G g) {
  Strings all;
  for (const NodeFacts* node : g.nodes) all.push_back(node->node.name);
  return fold_hosts(all);
}

/// Allocated, idle, other and total.
std::array<int, 4> tally(G g, bool cpus) {
  std::array<int, 4> counts{};
  for (const NodeFacts* each : g.nodes) {
    const int all = cpus ? each->hardware.cpus : 1;
    const int used = std::min(all, each->node.used.cpus);
    counts[0] += used;
    counts[each->out() ? 2 : 1] += all - used;
    counts[3] += all;
  }
  return counts;
}

std::string limit_text(Duration limit) {
  return limit >= kForever ? "infinite" : short_duration(limit);
}

// clang-format off
constexpr auto kSinfoFields = std::to_array<Field<Group>>({
  {'a', "available", "AVAIL", [](G g) { return node_text(g.partition->up ? "up" : "down"); }},
  {'A', "nodeai", "NODES(A/I)", [](G g) { return fmt::format("{}/{}", tally(g, false)[0], tally(g, false)[1]); }},
  {'b', "features_act", "ACTIVE_FEATURES", [](G g) { return g.first().features(); }},
  {'B', "maxcpuspernode", "MAX_CPUS_PER_NODE", [](G g) {
    return g.partition->max_cpus_per_node ? to_string(*g.partition->max_cpus_per_node) : "UNLIMITED"; }},
  {'c', "cpus", "CPUS", [](G g) { return least(g, [](N n) -> int64_t { return n.hardware.cpus; }); }},
  {'C', "cpusstate", "CPUS(A/I/O/T)", [](G g) { return fmt::format("{}", fmt::join(tally(g, true), "/")); }},
  {'d', "disk", "TMP_DISK", [](G) { return node_text("0"); }},
  {'D', "nodes", "NODES", [](G g) { return to_string(g.nodes.size()); }},
  {'e', "freemem", "FREE_MEM", [](G g) {
    return least(g, [](N n) { return (n.hardware.memory - n.node.used.memory).in_mib(); }); }},
  {'E', "reason", "REASON", [](G g) { return g.first().out() ? g.first().reason() : "none"; }},
  {'f', "features", "AVAIL_FEATURES", [](G g) { return g.first().features(); }},
  {'F', "nodeaiot", "NODES(A/I/O/T)", [](G g) { return fmt::format("{}", fmt::join(tally(g, false), "/")); }},
  {'g', "groups", "GROUPS", [](G) { return node_text("all"); }},
  {'G', "gres", "GRES", [](G g) { return g.first().gres(); }},
  {'h', "oversubscribe", "OVERSUBSCRIBE", [](G) { return node_text("NO"); }},
  {'H', "timestamp", "TIMESTAMP", [](G g) {
    return time_text(g.first().out() ? g.first().status.service.since : std::nullopt, "Unknown"); }},
  {'I', "priorityjobfactor", "PRIO_JOB_FACTOR", [](G) { return node_text("1"); }},
  {'l', "time", "TIMELIMIT", [](G g) { return limit_text(g.partition->max_time); }},
  {'L', "defaulttime", "DEFAULTTIME", [](G g) {
    return g.partition->default_time ? limit_text(*g.partition->default_time) : "n/a"; }},
  {'m', "memory", "MEMORY", [](G g) { return least(g, [](N n) { return n.hardware.memory.in_mib(); }); }},
  {'M', "preemptmode", "PREEMPT_MODE", [](G) { return node_text("OFF"); }},
  {'n', "nodehost", "HOSTNAMES", [](G g) { return g.first().node.name; }},
  {'N', "nodelist", "NODELIST", names},
  {'o', "nodeaddr", "NODE_ADDR", [](G) { return node_text("127.0.0.1"); }},
  {'O', "cpusload", "CPU_LOAD", [](G) { return node_text("N/A"); }},
  {'p', "prioritytier", "PRIO_TIER", [](G) { return node_text("1"); }},
  {'P', "partition", "PARTITION", [](G g) { return g.partition->name + (g.partition->is_default ? "*" : ""); }},
  {'r', "root", "ROOT", [](G) { return node_text("no"); }},
  {'R', "partitionname", "PARTITION", [](G g) { return g.partition->name; }},
  {'s', "size", "JOB_SIZE", [](G g) {
    if (g.partition->max_nodes == 1) return node_text("1");
    return "1-" + (g.partition->max_nodes ? to_string(*g.partition->max_nodes) : "infinite"); }},
  {'S', "allocnodes", "ALLOCNODES", [](G) { return node_text("all"); }},
  {'t', "statecompact", "STATE", [](G g) { return g.first().short_state(); }},
  {'T', "statelong", "STATE", [](G g) { return g.first().long_state(); }},
  {'u', "user", "USER", [](G g) {
    return g.first().out() && g.first().status.service.since ? g.first().status.service.user : "Unknown"; }},
  {'v', "version", "VERSION", [](G) { return node_text(kVersion); }},
  {'w', "weight", "WEIGHT", [](G) { return node_text("1"); }},
  {'X', "sockets", "SOCKETS", [](G) { return node_text("1"); }},
  {'Y', "cores", "CORES", cores},
  {'Z', "threads", "THREADS", threads},
  {'z', "socketcorethread", "S:C:T", [](G g) { return fmt::format("1:{}:{}", cores(g), threads(g)); }},
  {0, "allocmem", "ALLOCMEM", [](G g) { return to_string(g.first().node.used.memory.in_mib()); }},
  {0, "gresused", "GRES_USED", [](G g) { return g.first().gres_used(); }},
  {0, "statecomplete", "STATECOMPLETE", [](G g) { return lower(g.first().full_state()); }},
});
// clang-format on

std::string_view sinfo_format(const Arguments& arguments) {
  const bool wide = arguments.has("long");
  if (arguments.has("summarize")) return "%#P %.5a %.10l %.16F %N";
  if (arguments.has("Node"))
    return wide ? "%#N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%#N %.6D %.#P %6t";
  if (arguments.has("list-reasons")) return wide ? "%20E %12u %19H %6t %N" : "%20E %9u %19H %N";
  return wide ? "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
              : "%#P %.5a %.10l %.6D %.6t %N";
}

bool in_states(N node, const Arguments& arguments) {
  if (arguments.has("dead") || (arguments.has("list-reasons") && !node.out())) return false;
  const std::string full = lower(node.full_state());
  const Strings states = split_list(lower(arguments.value("states")));
  return states.empty() || std::ranges::any_of(states, [&](const std::string& state) {
           return state == "all" || state == node.short_state() || state == node.long_state() ||
                  contains(split(full, '+'), state) ||
                  (state.starts_with("alloc") && node.node.used.cpus > 0);
         });
}

/// What nodes must have in common to share a line.
Result<std::string> group_key(G one, const OutputFormat& format, const Arguments& arguments) {
  const std::string_view summed = arguments.has("exact") ? "ACDFN" : "ACDFNcemYZz";
  std::string key = arguments.has("Node") ? one.first().node.name + " " + one.partition->name : "";
  for (const FormatColumn& column : format.columns) {
    const Field<Group>* field = HETQ_TRY(find_field(kSinfoFields, column.field, "node"));
    if (!contains(summed, field->letter)) key += field->value(one) + '\0';
  }
  return key;
}

std::string reservation_table(const Cluster& cluster, bool header) {
  size_t width = std::string_view("RESV_NAME").size();
  for (const Reservation& each : cluster.reservations) width = std::max(width, each.name.size());
  const auto line = [&](const Strings& cells) {
    return fmt::format("{:<{}}  {:>8}  {:>19}  {:>19}  {:>11}  {}\n", cells[0], width, cells[1],
                       cells[2], cells[3], cells[4], cells[5]);
  };
  if (cluster.reservations.empty()) return "No reservations in the system\n";
  std::string text =
      header ? line({"RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST"}) : "";
  for (const Reservation& each : cluster.reservations) {
    text += line({each.name, each.start <= cluster.now ? "ACTIVE" : "INACTIVE",
                  time_text(each.start, ""), time_text(each.end, ""),
                  duration_flag(each.end - each.start), fold_hosts(each.nodes)});
  }
  return text;
}

Result<int> run_sinfo(const Arguments& arguments, const Client& client) {
  const LocalCluster local = HETQ_TRY(client.describe());
  if (arguments.has("reservation")) {
    print(reservation_table(local.cluster, !arguments.has("noheader")));
    return 0;
  }
  const OutputFormat format = chosen_format(arguments, sinfo_format(arguments));
  const Strings named = HETQ_TRY(expand_hosts(arguments.value("nodes")));
  const std::set<std::string_view> wanted(named.begin(), named.end());
  std::deque<NodeFacts> nodes;
  for (size_t i = 0; i < local.nodes.size(); ++i) nodes.emplace_back(local, i);
  std::map<std::string, Group> groups;
  std::vector<const Group*> rows;
  std::set<std::pair<const Group*, size_t>> placed;
  for (const Partition& partition : local.cluster.partitions) {
    for (const size_t index :
         arguments.admits("partition", partition.name) ? partition.nodes : std::vector<size_t>()) {
      N node = nodes[index];
      if ((!wanted.empty() && !wanted.contains(node.node.name)) || !in_states(node, arguments))
        continue;
      const auto [entry, is_new] = groups.try_emplace(
          HETQ_TRY(group_key({&partition, {&node}}, format, arguments)), Group{&partition});
      if (is_new) rows.push_back(&entry->second);
      if (placed.emplace(&entry->second, index).second) entry->second.nodes.push_back(&node);
    }
  }
  const bool shows_state = std::ranges::any_of(format.columns, [](auto& column) {
    return lower(column.field) == "t" || column.field.starts_with("state");
  });
  std::ranges::stable_sort(rows, {}, [&](const Group* row) {
    return std::tuple(arguments.has("Node") ? row->first().node.name : "", row->partition,
                      shows_state ? -row->first().state_rank() : 0);
  });
  HETQ_TRY(sort_rows(rows, kSinfoFields, arguments.value("sort")));
  print(HETQ_TRY(render(format, kSinfoFields, rows, arguments, "node")));
  return 0;
}

}  // namespace

Command sinfo() {
  return {"sinfo",
          "sinfo [OPTION]...",
          {{"all", 'a'},
           {"clusters", 'M', kRequired},
           {"dead", 'd'},
           {"exact", 'e'},
           {"format", 'o', kRequired},
           {"Format", 'O', kRequired},
           {"hide"},
           {"list-reasons", 'R'},
           {"local"},
           {"long", 'l'},
           {"noconvert"},
           {"Node", 'N'},
           {"nodes", 'n', kRequired},
           {"noheader", 'h'},
           {"partition", 'p', kRequired},
           {"reservation", 'T'},
           {"responding", 'r'},
           {"sort", 'S', kRequired},
           {"states", 't', kRequired},
           {"summarize", 's'},
           {"verbose", 'v'}},
          {"format", "partition", "sort"},
          run_sinfo};
}

}  // namespace hetq::slurm
