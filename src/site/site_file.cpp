#include "site/site_file.hpp"

#include <fmt/format.h>

#include <set>

#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "site/catalogue_file.hpp"
#include "site/toml_table.hpp"

namespace hetq {
namespace {

constexpr int64_t kSiteVersion = 1;

/// As Slurm spells it, but spaces, fractions and GiB are allowed: "1.5 TB".
Result<Bytes> parse_site_memory(const std::string& text) {
  std::string compact = lower(text);
  std::erase_if(compact, [](char c) { return c == ' ' || c == 'i'; });
  const size_t unit = std::min(compact.find_first_not_of("0123456789."), compact.size());
  const auto number = to_number(compact.substr(0, unit));
  const auto one = parse_memory("1" + compact.substr(unit));
  if (!number || !one || !has_text(compact, ".") || *number > 1e5) return parse_memory(compact);
  return Bytes::mib(static_cast<int64_t>(*number * static_cast<double>(one->in_mib())));
}

template <typename Entry>
Strings names_of(const std::vector<Entry>& entries) {
  Strings names;
  for (const Entry& entry : entries) names.push_back(entry.name);
  return names;
}

void check_new(TomlTable& entry, const std::string& name, const Strings& earlier) {
  if (contains(earlier, name)) {
    entry.fail("name", fmt::format("'{}' is defined twice", name), "Remove or rename one.");
  }
}

void check_defined(TomlTable& entry, std::string_view key, const Strings& used,
                   std::string_view kind, const Strings& defined) {
  for (const std::string& name : used) {
    if (contains(defined, name)) continue;
    entry.fail(key, fmt::format("no [[{}]] is named '{}'", kind, name),
               suggest(name, defined, "Define it, or remove it here."));
  }
}

class SiteReader {
 public:
  Result<Cluster> read(TomlTable top) {
    int version = 0;
    top.read("version", version);
    top.read("name", site_.name);
    top.read("help", site_.help);
    std::string title;
    top.read("title", title);
    top.read("every_partition_must_fit", site_.every_partition_must_fit);
    top.read_with("default_time", site_.default_time, parse_time_limit);
    top.read("operators", site_.operators);
    int grace = static_cast<int>(site_.grace.count());
    top.read("grace_seconds", grace);
    site_.grace = Duration(grace);
    const auto limits = top.tables("limit");
    const auto accounts = top.tables("account");
    const auto nodes = top.tables("node");
    const auto pools = top.tables("pool");
    const auto partitions = top.tables("partition");
    site_.catalogue = HETQ_TRY(builtin_catalogue());
    if (!top.tables("gpu").empty()) {
      auto extended = std::make_shared<GpuCatalogue>(*site_.catalogue);
      HETQ_TRY(add_catalogue_entries(top, *extended));
      site_.catalogue = std::move(extended);
    }
    HETQ_TRY(top.finish());
    for (const toml::table* entry : accounts) HETQ_TRY(read_account(TomlTable(*entry)));
    for (const toml::table* entry : limits) HETQ_TRY(read_limit(TomlTable(*entry)));
    for (const toml::table* entry : pools) HETQ_TRY(read_pool(TomlTable(*entry)));
    for (const toml::table* entry : nodes) HETQ_TRY(read_nodes(TomlTable(*entry)));
    index_ = site_.node_index();
    for (const toml::table* entry : partitions) HETQ_TRY(read_partition(TomlTable(*entry)));
    site_.partitions_implied = partitions.empty();
    if (partitions.empty() && !queued_.empty()) {
      site_.partitions.push_back({.name = "all", .nodes = queued_, .is_default = true});
    }
    for (Partition& partition : site_.partitions) {
      if (!partition.default_time) partition.default_time = site_.default_time;
    }
    return std::move(site_);
  }

 private:
  Status read_account(TomlTable entry) {
    Account account;
    entry.require("name", account.name);
    entry.read("purpose", account.purpose);
    entry.read("users", account.users);
    check_new(entry, account.name, names_of(site_.accounts));
    site_.accounts.push_back(std::move(account));
    return entry.finish();
  }

  Status read_limit(TomlTable entry) {
    UserLimit& limit = site_.limits.emplace_back();
    entry.read("users", limit.users);
    entry.read("gpus", limit.gpus);
    entry.read("cpus", limit.cpus);
    entry.read("running", limit.running);
    entry.read("queued", limit.queued);
    return entry.finish();
  }

  Status read_pool(TomlTable entry) {
    Pool pool;
    entry.require("name", pool.name);
    entry.read("fabric", pool.fabric);
    entry.read("gpus", pool.gpus);
    check_new(entry, pool.name, names_of(site_.pools));
    site_.pools.push_back(std::move(pool));
    return entry.finish();
  }

  Result<GpuSet> read_gpus(TomlTable entry) {
    GpuSet set{.count = 1};
    std::string name;
    std::string link;
    std::optional<double> link_gbs;
    entry.require("model", name);
    entry.read("count", set.count);
    entry.read("type", set.type);
    entry.read_choice("link", link, link_names());
    entry.read("link_gbs", link_gbs);
    entry.read("pool", set.pool);
    entry.read("stand_in", set.stand_in);
    entry.read("device_files", set.device_files);
    if (!set.device_files.empty() && (!set.stand_in || std::ssize(set.device_files) != set.count)) {
      entry.fail("device_files", "device files are for stand-ins, one for each",
                 "Give as many as count, with stand_in = true, or leave them out.");
    }
    if (!set.pool.empty()) check_defined(entry, "pool", {set.pool}, "pool", names_of(site_.pools));
    if (const auto hint = site_.catalogue->read_name(name); !hint || !hint->names_model) {
      entry.fail(
          "model", fmt::format("'{}' is not a GPU that hetq knows", name),
          suggest(
              name, site_.catalogue->aliases(),
              "Use an id from `hetq gpus --catalogue`, or describe the card in a [[gpu]] entry."));
    }
    HETQ_TRY(entry.finish());
    GpuModel model = site_.catalogue->identify(name, {}, true);
    for (GpuSpec& spec : model.variants) {
      if (!link.empty()) spec.link = link;
      if (link_gbs) spec.link_gbs = link_gbs;
    }
    if (set.type.empty()) set.type = default_gres_type(model);
    set.model = std::make_shared<const GpuModel>(std::move(model));
    return set;
  }

  Result<Hardware> read_hardware(TomlTable& entry) {
    Hardware hardware;
    entry.read("cpus", hardware.cpus);
    entry.read("threads_per_core", hardware.threads_per_core);
    hardware.threads_per_core = std::max(1, hardware.threads_per_core);
    entry.read_with("memory", hardware.memory, parse_site_memory);
    entry.read("tags", hardware.tags);
    HostFacts& host = hardware.host;
    entry.read_with("arch", host.arch, [](const std::string& text) -> Result<std::string> {
      if (!canonical_arch(text).empty()) return canonical_arch(text);
      return bad_input(fmt::format("'{}' is not a CPU architecture", text),
                       "Use x86_64, aarch64 or ppc64le.");
    });
    entry.read("cpu", host.cpu);
    entry.read("uarch", host.uarch);
    entry.read("ghz", host.ghz);
    entry.read("infiniband_rails", host.infiniband_rails);
    entry.read("confidential", host.confidential);
    for (const toml::table* gpus : entry.tables("gpus")) {
      hardware.gpus.push_back(HETQ_TRY(read_gpus(TomlTable(*gpus))));
    }
    return hardware;
  }

  Status read_nodes(TomlTable entry) {
    Strings names;
    Strings access = {"slurm"};
    std::string state = "up";
    Node node;
    entry.read_with("names", names, expand_hosts);
    if (names.empty())
      entry.fail("names", "this entry has no names", "Add names = \"node[01-04]\"");
    entry.read("login", node.login);
    if (node.login) access = {"ssh"};
    entry.read_choices("access", access, {"slurm", "ssh"});
    entry.read("accounts", node.accounts);
    check_defined(entry, "accounts", node.accounts, "account", names_of(site_.accounts));
    const Strings states = {"up", "draining", "down", "dead"};
    entry.read_choice("state", state, states);
    entry.read("reason", node.reason);
    entry.read("notes", node.notes);
    node.hardware = std::make_shared<const Hardware>(HETQ_TRY(read_hardware(entry)));
    node.ssh = contains(access, "ssh");
    for (const std::string& name : names) {
      if (!node_names_.insert(name).second) {
        entry.fail("names", fmt::format("node {} is defined twice", name),
                   "Give each node one [[node]] entry.");
      }
    }
    if (node_names_.size() > kMaxHosts) {
      entry.fail("names", fmt::format("there are more than {} nodes", kMaxHosts),
                 "Check the ranges.");
    }
    HETQ_TRY(entry.finish());
    node.state = static_cast<NodeState>((std::ranges::find(states, state) - states.begin()) %
                                        std::ssize(states));
    for (const std::string& name : names) {
      if (contains(access, "slurm")) queued_.push_back(site_.nodes.size());
      site_.nodes.emplace_back(node).name = name;
      for (const GpuSet& set : node.hardware->gpus) {
        if (!set.pool.empty())
          std::ranges::find(site_.pools, set.pool, &Pool::name)->hosts.push_back(name);
      }
    }
    return {};
  }

  Result<std::vector<size_t>> find_nodes(const std::string& list) const {
    if (lower(list) == "all") return queued_;
    std::set<size_t> found;
    for (const std::string& name : HETQ_TRY(expand_hosts(list))) {
      const auto node = index_.find(name);
      if (node == index_.end()) {
        return bad_input(fmt::format("no [[node]] is named '{}'", name),
                         suggest(name, names_of(site_.nodes), "Define it, or remove it here."));
      }
      if (!std::ranges::binary_search(queued_, node->second)) {
        return bad_input(fmt::format("node {} has no Slurm access", name),
                         "Add \"slurm\" to its access, or remove it here.");
      }
      found.insert(found.end(), node->second);
    }
    return std::vector<size_t>(found.begin(), found.end());
  }

  Status read_partition(TomlTable entry) {
    Partition partition;
    std::string state;
    entry.require("name", partition.name);
    check_new(entry, partition.name, names_of(site_.partitions));
    entry.read("purpose", partition.purpose);
    entry.read_with("nodes", partition.nodes,
                    [&](const std::string& list) { return find_nodes(list); });
    if (partition.nodes.empty())
      entry.fail("nodes", "this partition has no nodes",
                 "Add nodes = \"node[01-04]\" or nodes = \"ALL\"");
    entry.read("default", partition.is_default);
    if (partition.is_default && site_.default_partition() != nullptr) {
      entry.fail(
          "default",
          fmt::format("{} is the default partition already", site_.default_partition()->name),
          "Keep one default.");
    }
    entry.read_choice("state", state, {"up", "down"});
    partition.up = state != "down";
    entry.read_with("max_time", partition.max_time, parse_time_limit);
    entry.read_with("default_time", partition.default_time, parse_time_limit);
    entry.read("max_nodes", partition.max_nodes);
    entry.read_with("default_memory_per_cpu", partition.defaults.memory_per_cpu, parse_site_memory);
    entry.read("default_cpus_per_gpu", partition.defaults.cpus_per_gpu);
    entry.read("accounts", partition.accounts.allowed);
    check_defined(entry, "accounts", partition.accounts.allowed, "account",
                  names_of(site_.accounts));
    entry.read("preemptible", partition.preemptible);
    entry.read("billing", partition.billing);
    site_.partitions.push_back(std::move(partition));
    return entry.finish();
  }

  Cluster site_;
  std::set<std::string> node_names_;
  std::vector<size_t> queued_;  ///< The nodes with Slurm access, ascending.
  std::map<std::string_view, size_t> index_;
};

}  // namespace

Result<Cluster> parse_site(std::string_view text, const std::string& file) {
  const toml::table table = HETQ_TRY(parse_versioned_toml(text, file, kSiteVersion));
  return SiteReader().read(TomlTable(table));
}

Status check_complete(const Cluster& site) {
  if (site.nodes.empty()) return bad_input("it defines no nodes", "Add a [[node]] entry.");
  for (const Node& node : site.nodes) {
    if (node.login || (node.hardware->cpus > 0 && node.hardware->memory > Bytes())) continue;
    return bad_input(fmt::format("node {} has no cpus or no memory", node.name),
                     "State both, or use the file only to add facts: --on slurm --site FILE.");
  }
  return {};
}

}  // namespace hetq
