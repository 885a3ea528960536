#include "site/drift.hpp"

#include <fmt/format.h>

#include <span>

#include "model/gpu_tags.hpp"
#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "site/contradictions.hpp"
#include "site/published.hpp"
#include "site/site_file.hpp"
#include "slurmtext/kept_settings.hpp"

namespace hetq {
namespace {

struct Difference {
  std::string kind;
  std::string subject;
  std::string stated;
  std::string actual;
};
using Differences = std::vector<Difference>;

/// Tells the nodes that differ in the same way as one finding.
class DriftList {
 public:
  explicit DriftList(std::string remedy) : remedy_(std::move(remedy)) {}

  void add(const Difference& difference, const std::string& place, const std::string& source,
           const std::string& name) {
    const std::string key =
        join({difference.subject, difference.stated, difference.actual, place}, "\n");
    const auto [known, is_new] = index_.try_emplace(key, entries_.size());
    if (is_new) entries_.push_back({difference, place, source});
    entries_[known->second].names.push_back(name);
    entries_[known->second].several_sources |= source != entries_[known->second].source;
  }

  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> found;
    for (const Entry& each : entries_) {
      const std::string names = fold_hosts(each.names);
      found.push_back({each.difference.kind,
                       fmt::format("{}: {}", names, each.difference.subject),
                       {each.place, each.difference.stated},
                       {each.several_sources ? "the hardware of " + names : each.source,
                        each.difference.actual},
                       remedy_});
    }
    return found;
  }

 private:
  struct Entry {
    Difference difference;
    std::string place;
    std::string source;
    Strings names;
    bool several_sources = false;
  };

  std::string remedy_;
  std::vector<Entry> entries_;
  std::map<std::string, size_t> index_;
};

std::string file_of(const Cluster& site) {
  return site.nodes.empty() ? "the site file"
                            : site.nodes[0].place.substr(0, site.nodes[0].place.rfind(':'));
}

/// Each stated set with its counterpart. Either is null where the other has none.
std::vector<std::pair<const GpuSet*, const GpuSet*>> pair_sets(const Hardware& stated,
                                                               const Hardware& actual) {
  std::vector<std::pair<const GpuSet*, const GpuSet*>> pairs;
  std::vector<const GpuSet*> left;
  for (const GpuSet& set : stated.gpus) pairs.emplace_back(&set, nullptr);
  for (const GpuSet& set : actual.gpus) left.push_back(&set);
  using Test = bool (*)(const GpuSet&, const GpuSet&);
  for (const Test alike : std::initializer_list<Test>{
           [](const GpuSet& a, const GpuSet& b) {
             return a.type == b.type && may_be_same(*a.model, *b.model);
           },
           [](const GpuSet& a, const GpuSet& b) {
             return a.type == b.type || may_be_same(*a.model, *b.model);
           },
           [](const GpuSet& a, const GpuSet& /*b*/) { return a.count > 0; }}) {
    for (auto& pair : pairs) {
      const auto other =
          std::ranges::find_if(left, [&](const GpuSet* set) { return alike(*pair.first, *set); });
      if (pair.second != nullptr || other == left.end()) continue;
      pair.second = *other;
      left.erase(other);
    }
  }
  for (const GpuSet* set : left) pairs.emplace_back(nullptr, set);
  return pairs;
}

bool are_other_models(const GpuModel& a, const GpuModel& b) {
  return a.recognised() && b.recognised() && !may_be_same(a, b);
}

void compare_gpus(const Hardware& stated, const Hardware& actual, bool in_slurm, Differences& out) {
  for (const auto& [ours, theirs] : pair_sets(stated, actual)) {
    if (ours != nullptr && ours->stand_in && !in_slurm) continue;
    const int count = ours != nullptr ? ours->count : 0;
    const int real = theirs != nullptr ? theirs->count : 0;
    // A fabric moves a pool's GPUs about.
    if (count != real && (ours == nullptr || ours->pool.empty()))
      out.push_back({"gpu-count",
                     real < count ? "GPUs are missing" : "there are more GPUs than stated",
                     gpu_words(stated.gpus), gpu_words(actual.gpus)});
    if (ours == nullptr || theirs == nullptr) continue;
    const auto type_words = [](const GpuSet* set) {
      return set->type.empty() ? "no type" : "type " + set->type;
    };
    const std::string link = ours->model->shared(&GpuSpec::link);
    const std::string real_link = theirs->model->shared(&GpuSpec::link);
    if (are_other_models(*ours->model, *theirs->model)) {
      out.push_back(
          {"gpu-model", "the GPU model differs", ours->model->name,
           theirs->model->name + (in_slurm ? ", by its tags and " + type_words(theirs) : "")});
    } else if (in_slurm && ours->type != theirs->type) {
      out.push_back({"gpu-type", "the GRES type differs", type_words(ours), type_words(theirs)});
    } else if (!in_slurm && real > 1 && real_link == "pcie" && !link.empty() && link != "pcie" &&
               link != "none") {
      out.push_back({"gpu-link", "the GPUs are not linked", link_words(link), "PCIe"});
    }
    if (!in_slurm && !ours->driver.empty() && !theirs->driver.empty() &&
        ours->driver != theirs->driver)
      out.push_back({"driver", "the GPU driver differs", ours->driver, theirs->driver});
    if (!in_slurm && !ours->mode.empty() && !theirs->mode.empty() && ours->mode != theirs->mode)
      out.push_back({"gpu-mode", "the GPUs are split differently", ours->mode, theirs->mode});
  }
}

void compare_tags(const Hardware& stated, const Hardware& actual, Differences& out) {
  const Strings derived = gpu_tags_of(stated);
  const auto only_in_slurm = [&](const std::string& tag) {
    return contains(actual.tags, tag) && !contains(stated.tags, tag);
  };
  Strings due = stated.tags;
  for (const std::string& tag : std::ranges::any_of(derived, only_in_slurm) ? derived : Strings())
    add_unique(due, tag);
  Strings missing;
  Strings extra;
  std::ranges::copy_if(due, std::back_inserter(missing),
                       [&](auto& tag) { return !contains(actual.tags, tag); });
  std::ranges::copy_if(actual.tags, std::back_inserter(extra),
                       [&](auto& tag) { return !contains(due, tag); });
  if (missing.empty() && extra.empty()) return;
  const auto words = [](const Strings& has, const Strings& lacks) {
    return has.empty() ? "without " + join(lacks, ", ") : "with " + join(has, ", ");
  };
  out.push_back({"tag", "the tags differ", words(missing, extra), words(extra, missing)});
}

Differences against_slurm(const Hardware& stated, Hardware actual, const GpuCatalogue& catalogue) {
  // The site's own catalogue may know more names.
  for (GpuSet& set : actual.gpus)
    set.model = std::make_shared<const GpuModel>(model_shown(set, actual, catalogue));
  Differences out;
  compare_gpus(stated, actual, true, out);
  compare_tags(stated, actual, out);
  if (stated.cpus > 0 && stated.threads_per_core != actual.threads_per_core)
    out.push_back({"cpus", "the threads on each core differ",
                   std::to_string(stated.threads_per_core),
                   std::to_string(actual.threads_per_core)});
  if (stated.memory > Bytes() && stated.memory != actual.memory &&
      safe_memory(stated) != actual.memory)
    out.push_back(
        {"memory", "the memory differs", memory_flag(stated.memory), memory_flag(actual.memory)});
  if (stated.other_gres != actual.other_gres) {
    const auto words = [](const Strings& gres) { return gres.empty() ? "none" : join(gres, ","); };
    out.push_back({"gres", "the other generic resources differ", words(stated.other_gres_text),
                   words(actual.other_gres_text)});
  }
  return out;
}

Differences against_hardware(const Hardware& stated, const Hardware& actual) {
  Differences out;
  compare_gpus(stated, actual, false, out);
  if (actual.cpus > 0 && stated.cpus > actual.cpus)
    out.push_back(
        {"cpus", "CPUs are missing", std::to_string(stated.cpus), std::to_string(actual.cpus)});
  if (actual.memory > Bytes() && stated.memory > actual.memory)
    out.push_back(
        {"memory", "memory is missing", memory_flag(stated.memory), memory_flag(actual.memory)});
  for (const auto& [kind, subject, fact] :
       {std::tuple("arch", "the CPU architecture differs", &HostFacts::arch),
        {"cpu", "the microarchitecture differs", &HostFacts::uarch}}) {
    const std::string ours = lower(cut(stated.host.*fact, '_').first);
    const std::string theirs = lower(cut(actual.host.*fact, '_').first);
    if (!ours.empty() && !theirs.empty() && ours != theirs)
      out.push_back({kind, subject, stated.host.*fact, actual.host.*fact});
  }
  if (actual.host.infiniband_rails && stated.host.infiniband_rails > actual.host.infiniband_rails) {
    out.push_back({"infiniband", "InfiniBand rails are down or missing",
                   std::to_string(*stated.host.infiniband_rails),
                   std::to_string(*actual.host.infiniband_rails)});
  }
  return out;
}

/// What can be compared of a partition, by name.
std::vector<std::pair<std::string, std::string>> partition_facts(const Partition& partition) {
  const auto list = [](Strings names, const char* none) {
    for (std::string& name : names) name = lower(name);
    std::ranges::sort(names);
    return names.empty() ? none : join(names, ",");
  };
  return {
      {"state", partition.up ? "up" : "down"},
      {"role", partition.is_default ? "the default" : "not the default"},
      {"time limit", duration_flag(partition.max_time)},
      {"default time", partition.default_time ? duration_flag(*partition.default_time) : "none"},
      {"limit on nodes", partition.max_nodes ? std::to_string(*partition.max_nodes) : "none"},
      {"list of accounts", list(partition.accounts.allowed, "all")},
      {"list of denied accounts", list(partition.accounts.denied, "none")},
      {"list of groups", list(partition.groups.allowed, "all")},
      {"list of QOS", list(partition.qos.allowed, "all")},
      {"priority tier", std::to_string(partition.tier)}};
}

/// The nodes of one partition that the other partition lacks, though its cluster has them.
Strings nodes_only_in(const Partition& one, const Cluster& cluster, const Partition& other,
                      const Cluster& other_cluster) {
  const auto index = other_cluster.node_index();
  Strings names;
  for (const size_t node : one.nodes) {
    const auto known = index.find(cluster.nodes[node].name);
    if (known != index.end() && !std::ranges::binary_search(other.nodes, known->second))
      names.emplace_back(known->first);
  }
  return names;
}

void compare_partitions(const Cluster& site, const Cluster& slurm, const std::string& source,
                        const std::string& remedy, std::vector<Finding>& found) {
  const auto add = [&](const Partition& each, const std::string& subject, const std::string& place,
                       std::string stated, std::string actual) {
    found.push_back({"partition",
                     fmt::format("partition {}: {}", each.name, subject),
                     {place, std::move(stated)},
                     {source, std::move(actual)},
                     remedy});
  };
  for (const Partition& ours : site.partitions) {
    const Partition* theirs = slurm.find_partition(ours.name);
    if (theirs == nullptr) {
      add(ours, "it is missing", ours.place, "it is defined", "no such partition");
      continue;
    }
    const auto stated = partition_facts(ours);
    const auto actual = partition_facts(*theirs);
    for (size_t i = 0; i < stated.size(); ++i) {
      if (stated[i] != actual[i])
        add(ours, fmt::format("the {} differs", stated[i].first), ours.place, stated[i].second,
            actual[i].second);
    }
    if (const Strings names = nodes_only_in(ours, site, *theirs, slurm); !names.empty())
      add(ours, "nodes are missing", ours.place, "with " + fold_hosts(names), "without them");
    if (const Strings names = nodes_only_in(*theirs, slurm, ours, site); !names.empty())
      add(ours, "it has more nodes than stated", ours.place, "without them",
          "with " + fold_hosts(names));
  }
  for (const Partition& theirs : slurm.partitions) {
    if (!site.partial && site.find_partition(theirs.name) == nullptr)
      add(theirs, "it is not in the site file", file_of(site), "no such partition",
          "it is defined");
  }
}

void check_accounts(const Cluster& slurm, const std::string& source, std::vector<Finding>& found) {
  Strings known;
  for (const Association& each : slurm.policy.associations) {
    if (each.user.empty()) known.push_back(each.account);
  }
  for (const Partition& partition :
       known.empty() ? std::span<const Partition>() : slurm.partitions) {
    const std::string why = why_closed(partition, known);
    if (why.empty()) continue;
    const AccessList& list = partition.accounts;
    found.push_back({"account",
                     fmt::format("no account may use partition {}", partition.name),
                     {source, list.allowed.empty() ? "DenyAccounts=" + join(list.denied, ",")
                                                   : "AllowAccounts=" + join(list.allowed, ",")},
                     {"Slurm's accounting", why},
                     "Add the account with sacctmgr, or allow another."});
  }
}

}  // namespace

std::vector<Finding> drift_from_slurm(const Cluster& site, const Cluster& slurm,
                                      const std::string& source) {
  const std::string remedy =
      "Correct the file, or bring Slurm in line with `hetq site slurm-conf`.";
  DriftList drift(remedy);
  const auto in_slurm = slurm.node_index();
  std::map<std::pair<const Hardware*, const Hardware*>, Differences> known;
  for (const Node& node : site.nodes) {
    const auto entry = in_slurm.find(node.name);
    if (entry == in_slurm.end() && node.queued && node.state != NodeState::kDead)
      drift.add({"node", "Slurm lacks it", "a Slurm node", "no such node"}, node.place, source,
                node.name);
    if (entry == in_slurm.end()) continue;
    const Node& real = slurm.nodes[entry->second];
    const auto add = [&](const Difference& each) {
      drift.add(each, node.place, real.place.empty() ? source : real.place, node.name);
    };
    if (!node.queued) add({"node", "its access differs", "not a Slurm node", "a Slurm node"});
    const auto [differences, is_new] =
        known.try_emplace({node.hardware.get(), real.hardware.get()});
    if (is_new)
      differences->second = against_slurm(*node.hardware, *real.hardware, *site.catalogue);
    std::ranges::for_each(differences->second, add);
    if (node.hardware->cpus > 0 && configured_cpus(node) != configured_cpus(real))
      add({"cpus", "the number of CPUs differs", std::to_string(configured_cpus(node)),
           std::to_string(configured_cpus(real))});
    // The other way round is a drain of the moment, which no file need follow.
    if (slurm.now && node.state != NodeState::kUp && real.state == NodeState::kUp)
      add({"state", "it is back in service", node_state_words()[static_cast<size_t>(node.state)],
           "up"});
  }
  const auto stated = site.node_index();
  for (const Node& node : slurm.nodes) {
    if (!site.partial && !stated.contains(node.name))
      drift.add(
          {"node", "it is not in the site file", "no such node", hardware_words(*node.hardware)},
          file_of(site), source, node.name);
  }
  std::vector<Finding> found = drift.findings();
  if (!site.partitions_implied) compare_partitions(site, slurm, source, remedy, found);
  check_accounts(slurm, source, found);
  return found;
}

std::vector<Finding> drift_from_hardware(const Cluster& site, const Cluster& found) {
  DriftList drift("Repair the node, or correct the file; `hetq discover -o FILE` does that.");
  const auto stated = site.node_index();
  for (const Node& real : found.nodes) {
    auto entry = stated.find(real.name);
    if (entry == stated.end() && found.nodes.size() == 1) entry = stated.find("localhost");
    if (entry == stated.end()) {
      drift.add(
          {"node", "it is not in the site file", "no such node", hardware_words(*real.hardware)},
          file_of(site), real.place, real.name);
      continue;
    }
    const Node& node = site.nodes[entry->second];
    for (const Difference& each : against_hardware(*node.hardware, *real.hardware))
      drift.add(each, node.place, real.place, real.name);
  }
  return drift.findings();
}

}  // namespace hetq
