#include "site/site_file.hpp"

#include <fmt/format.h>

#include <set>

#include "advise/toolkits.hpp"
#include "model/gpu_tags.hpp"
#include "model/hostlist.hpp"
#include "site/builtin_catalogue.hpp"
#include "site/catalogue_file.hpp"
#include "site/hardware_entry.hpp"
#include "site/pool_entry.hpp"
#include "site/toml_table.hpp"
#include "site/workload_file.hpp"
#include "slurmtext/cluster_text.hpp"
#include "slurmtext/kept_settings.hpp"
#include "slurmtext/slurm_conf.hpp"

namespace hetq {
namespace {

constexpr int64_t kSiteVersion = 1;
constexpr size_t kMaxWorkloads = 500;

template <typename Entry>
Strings names_of(const std::vector<Entry>& entries) {
  Strings names;
  for (const Entry& entry : entries) names.push_back(entry.name);
  return names;
}

template <typename Entry>
void check_new(TomlTable& entry, const std::string& name, const std::vector<Entry>& earlier) {
  if (std::ranges::find(earlier, name, &Entry::name) != earlier.end()) {
    entry.fail("name", fmt::format("'{}' is defined twice", name), "Remove or rename one.");
  }
}

Result<SlurmSettings> parse_other_keys(const std::string& text) {
  SlurmSettings settings = HETQ_TRY(parse_settings(text));
  for (const auto& [key, value] : settings) {
    if (has_own_key(key)) {
      return bad_input(fmt::format("{} has a key of its own in this file", key),
                       "State it with that key, and remove it here.");
    }
  }
  return settings;
}

class SiteReader {
 public:
  Result<SiteReading> read(TomlTable top) {
    int version = 0;
    top.read("version", version);
    top.read("name", site_.name);
    top.read("help", site_.help);
    top.read("title", site_.title);
    top.read("partial", site_.partial);
    top.read("gpu_tags", site_.gpu_tags);
    top.read_enum("unconstrained_gpu_jobs", site_.unconstrained, unconstrained_words());
    top.read("every_partition_must_fit", site_.every_partition_must_fit);
    top.read_with("default_time", site_.default_time, parse_time_limit);
    top.read("operators", site_.operators);
    int grace = static_cast<int>(site_.grace.count());
    top.read("grace_seconds", grace);
    site_.grace = Duration(grace);
    const auto limits = top.tables("limit");
    const auto accounts = top.tables("account");
    const auto nodes = top.tables("node", kMaxHosts);
    const auto pools = top.tables("pool");
    const auto partitions = top.tables("partition");
    const auto switches = top.tables("switch");
    const auto compilers = top.tables("compiler");
    const auto workloads = top.tables("workload", kMaxWorkloads);
    const auto examples = top.tables("example");
    const auto claims = top.tables("claim");
    site_.catalogue = builtin_catalogue();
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
    for (const toml::table* entry : partitions) HETQ_TRY(read_partition(TomlTable(*entry)));
    for (const toml::table* entry : switches) HETQ_TRY(read_switch(TomlTable(*entry)));
    for (const toml::table* entry : compilers) HETQ_TRY(read_compiler(TomlTable(*entry)));
    for (const toml::table* entry : examples) HETQ_TRY(read_example(TomlTable(*entry)));
    for (const toml::table* entry : claims) HETQ_TRY(read_claim(TomlTable(*entry)));
    for (const Pool& pool : site_.pools) HETQ_TRY(check_pool_hosts(pool, site_));
    site_.partitions_implied = partitions.empty();
    if (partitions.empty() && !queued_.empty()) {
      site_.partitions.push_back({.name = "all", .nodes = queued_, .is_default = true});
    }
    for (Partition& partition : site_.partitions) {
      if (!partition.default_time) partition.default_time = site_.default_time;
    }
    if (site_.gpu_tags == true) add_gpu_tags(site_);
    for (const toml::table* entry : workloads)
      HETQ_TRY(add_workload_entry(TomlTable(*entry), site_));
    return SiteReading{std::move(site_), std::move(flaws_)};
  }

 private:
  void check_accounts(const TomlTable& entry, const std::string& owner, const Strings& used) {
    constexpr size_t kMaxFlaws = 100;
    for (const std::string& name : used) {
      if (account_names_.contains(name) || flaws_.size() >= kMaxFlaws) continue;
      const Strings defined = names_of(site_.accounts);
      flaws_.push_back(
          {"account",
           fmt::format("no [[account]] is named '{}'", name),
           {entry.place("accounts"), fmt::format("{} is for account {}", owner, name)},
           {entry.file(), defined.empty() ? "it defines no accounts"
                                          : "it defines " + in_words(abridged(defined))},
           suggest(name, defined, "Define it, or remove it here.")});
    }
  }

  Status read_switch(TomlTable entry) {
    Switch each;
    entry.require("name", each.name);
    check_new(entry, each.name, site_.switches);
    entry.read_with("nodes", each.nodes, std::bind_front(&HostBudget::expand, &budget_));
    entry.read_with("switches", each.switches, std::bind_front(&HostBudget::expand, &budget_));
    if (each.nodes.empty() == each.switches.empty())
      entry.fail("nodes", "a switch has either nodes or switches", "Give one of the two keys.");
    site_.switches.push_back(std::move(each));
    return entry.finish();
  }

  Status read_compiler(TomlTable entry) {
    Compiler& compiler = site_.compilers.emplace_back(Compiler{.place = entry.place()});
    entry.require("name", compiler.name);
    entry.require("backend", compiler.backend);
    entry.read_choice("backend", compiler.backend, {"cuda", "hip", "sycl"});
    entry.require("version", compiler.version);
    if (!release_number(compiler.version)) {
      entry.fail("version", fmt::format("'{}' is not a version", compiler.version),
                 "Give the toolkit's, such as version = \"12.8\"");
    }
    entry.read_with("arch", compiler.arch, parse_arch);
    entry.read("module", compiler.module);
    entry.read("path", compiler.path);
    entry.read("notes", compiler.notes);
    return entry.finish();
  }

  Status read_example(TomlTable entry) {
    Example& example = site_.examples.emplace_back(Example{.place = entry.place("request")});
    entry.require("purpose", example.purpose);
    entry.require("request", example.request);
    return entry.finish();
  }

  Status read_claim(TomlTable entry) {
    Claim& claim = site_.claims.emplace_back(Claim{.gpus = -1, .place = entry.place("gpus")});
    entry.read("needs", claim.needs);
    entry.read("gpus", claim.gpus);
    if (claim.gpus < 0) entry.fail("gpus", "this claim has no number", "Add gpus = 100");
    return entry.finish();
  }

  Status read_account(TomlTable entry) {
    Account account;
    entry.require("name", account.name);
    entry.read("purpose", account.purpose);
    entry.read("users", account.users);
    check_new(entry, account.name, site_.accounts);
    account_names_.insert(account.name);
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
    Pool pool = read_pool_entry(entry);
    check_new(entry, pool.name, site_.pools);
    site_.pools.push_back(std::move(pool));
    return entry.finish();
  }

  Status read_nodes(TomlTable entry) {
    Strings names;
    Strings access = {"slurm"};
    Node node{.place = entry.place("names")};
    entry.read_with("names", names, std::bind_front(&HostBudget::expand, &budget_));
    if (names.empty())
      entry.fail("names", "this entry has no names", "Add names = \"node[01-04]\"");
    entry.read("login", node.login);
    if (node.login) access = {"ssh"};
    entry.read_choices("access", access, {"slurm", "ssh"});
    entry.read("accounts", node.accounts);
    check_accounts(entry, fold_hosts(names), node.accounts);
    entry.read_enum("state", node.state, node_state_words());
    entry.read("reason", node.reason);
    entry.read("notes", node.notes);
    entry.read("weight", node.weight);
    site_.weights_stated |= entry.has("weight");
    std::vector<SlurmSettings> settings(names.size());
    entry.read_with("slurm", settings,
                    [&](const std::string& text) -> Result<std::vector<SlurmSettings>> {
                      const SlurmSettings shared = HETQ_TRY(parse_other_keys(text));
                      HETQ_TRY(budget_.spend(names.size() * shared.size()));
                      return spread_settings(shared, names);
                    });
    node.hardware = std::make_shared<const Hardware>(HETQ_TRY(read_hardware_entry(entry, site_)));
    for (const GpuSet& set : node.hardware->gpus)
      HETQ_TRY(at(node.place, budget_.spend(set.device_files.size())));
    node.ssh = contains(access, "ssh");
    node.queued = contains(access, "slurm");
    if (site_.nodes.size() + names.size() > kMaxHosts) {
      entry.fail("names", fmt::format("there are more than {} nodes", kMaxHosts),
                 "Check the ranges.");
    }
    HETQ_TRY(entry.finish());
    std::map<std::string, Strings> repeats;
    for (size_t i = 0; i < names.size(); ++i) {
      const auto [known, is_new] = positions_.try_emplace(names[i], site_.nodes.size());
      if (!is_new) repeats[site_.nodes[known->second].place].push_back(names[i]);
      if (is_new) add_node(node, names[i], std::move(settings[i]));
    }
    for (const auto& [place, repeated] : repeats) {
      flaws_.push_back({"duplicate",
                        fmt::format("node {} is defined twice", fold_hosts(repeated)),
                        {node.place, hardware_words(*node.hardware)},
                        {place, hardware_words(*site_.nodes[positions_[repeated[0]]].hardware)},
                        "Give each node one [[node]] entry."});
    }
    return {};
  }

  void add_node(const Node& like, const std::string& name, SlurmSettings settings) {
    if (like.queued) queued_.push_back(site_.nodes.size());
    site_.nodes.emplace_back(like).name = name;
    site_.nodes.back().settings = std::move(settings);
    for (const GpuSet& set : like.hardware->gpus) {
      if (set.pool.empty()) continue;
      Pool& pool = *std::ranges::find(site_.pools, set.pool, &Pool::name);
      pool.hosts.push_back(name);
      pool.home.push_back(set.count);
    }
  }

  Result<std::vector<size_t>> find_nodes(const std::string& list) {
    if (lower(list) == "all")
      return budget_.spend(queued_.size()).transform([&] { return queued_; });
    std::set<size_t> found;
    for (const std::string& name : HETQ_TRY(budget_.expand(list))) {
      const auto node = positions_.find(name);
      if (node == positions_.end()) {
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
    Partition partition{.place = entry.place("name")};
    std::string state;
    entry.read_with("slurm", partition.settings, parse_other_keys);
    const Record others{.fields = {partition.settings.begin(), partition.settings.end()}};
    if (const Status read = read_partition_rules(others, partition); !read)
      entry.fail("slurm", read.error().cause, read.error().remedy);
    entry.require("name", partition.name);
    check_new(entry, partition.name, site_.partitions);
    entry.read("purpose", partition.purpose);
    entry.read_with("nodes", partition.nodes,
                    [&](const std::string& list) { return find_nodes(list); });
    if (!entry.has("nodes"))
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
    partition.up &= state != "down";
    entry.read_with("max_time", partition.max_time, parse_time_limit);
    entry.read_with("default_time", partition.default_time, parse_time_limit);
    entry.read("max_nodes", partition.max_nodes);
    entry.read_with("default_memory_per_cpu", partition.defaults.memory_per_cpu, parse_site_memory);
    entry.read("default_cpus_per_gpu", partition.defaults.cpus_per_gpu);
    entry.read("accounts", partition.accounts.allowed);
    check_accounts(entry, "partition " + partition.name, partition.accounts.allowed);
    if (entry.has("accounts") && partition.accounts.allowed.empty()) {
      flaws_.push_back({"account",
                        fmt::format("no account may use partition {}", partition.name),
                        {partition.place, "the partition is defined"},
                        {entry.place("accounts"), "its list of accounts is empty"},
                        "Name some, or leave the key out to allow all."});
    }
    entry.read("preemptible", partition.preemptible);
    entry.read("billing", partition.billing);
    site_.partitions.push_back(std::move(partition));
    return entry.finish();
  }

  Cluster site_;
  HostBudget budget_;
  std::vector<Finding> flaws_;
  std::set<std::string> account_names_;
  std::map<std::string, size_t> positions_;  ///< Of the nodes, by name.
  std::vector<size_t> queued_;               ///< The nodes with Slurm access, ascending.
};

}  // namespace

const Strings& node_state_words() {
  static const Strings words = {"up", "draining", "down", "dead"};
  return words;
}

const Strings& unconstrained_words() {
  static const Strings words = {"allow", "warn", "reject"};
  return words;
}

Result<SiteReading> read_site(std::string_view text, const std::string& file) {
  const toml::table table = HETQ_TRY(parse_versioned_toml(text, file, kSiteVersion));
  return SiteReader().read(TomlTable(table));
}

Result<Cluster> parse_site(std::string_view text, const std::string& file) {
  SiteReading reading = HETQ_TRY(read_site(text, file));
  if (reading.flaws.empty()) return std::move(reading.site);
  const Finding& flaw = reading.flaws.front();
  return at(flaw.first.place, bad_input(flaw.summary, flaw.remedy));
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
