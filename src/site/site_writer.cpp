#include "site/site_writer.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <sstream>

#include "model/gpu_tags.hpp"
#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "site/builtin_catalogue.hpp"
#include "site/catalogue_file.hpp"
#include "site/node_groups.hpp"
#include "site/site_file.hpp"
#include "site/workload_file.hpp"
#include "slurmtext/kept_settings.hpp"

namespace hetq {
namespace {

std::string toml_of(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}
std::string toml_of(bool value) { return value ? "true" : "false"; }
std::string toml_of(int value) { return std::to_string(value); }
std::string toml_of(double value) { return fmt::format("{:.6g}", value); }
std::string toml_of(Bytes size) { return toml_of(memory_flag(size)); }
std::string toml_of(Duration length) { return toml_of(duration_flag(length)); }
std::string toml_of(const Strings& texts) {
  Strings items;
  for (const std::string& text : texts) items.push_back(toml_of(text));
  return "[" + join(items, ", ") + "]";
}

/// The keys of one table, in the order in which people read them.
class KeyList {
 public:
  /// Left out where it is what a reader would take anyway.
  template <typename T>
  KeyList& add(std::string_view key, const T& value, const T& usual = T()) {
    return value == usual ? *this : always(key, value);
  }
  template <typename T>
  KeyList& always(std::string_view key, const T& value) {
    lines_.push_back(fmt::format("{} = {}", key, toml_of(value)));
    return *this;
  }
  template <typename T>
  KeyList& always(std::string_view key, const std::optional<T>& value) {
    return value ? always(key, *value) : *this;
  }

  [[nodiscard]] std::string lines() const {
    return lines_.empty() ? "" : join(lines_, "\n") + "\n";
  }
  [[nodiscard]] std::string entry(std::string_view kind) const {
    return fmt::format("\n[[{}]]\n{}", kind, lines());
  }
  [[nodiscard]] std::string in_line() const { return "{ " + join(lines_, ", ") + " }"; }

 private:
  Strings lines_;
};

Strings ids_of(const GpuModel& model) {
  Strings ids;
  for (const GpuSpec& spec : model.variants) ids.push_back(spec.id);
  std::ranges::sort(ids);
  return ids;
}

/// A name that stands for just those variants; empty if there is none.
std::string name_in(const GpuCatalogue& catalogue, const GpuSet& set) {
  const GpuModel& model = *set.model;
  for (const std::string& name :
       {model.shared(&GpuSpec::id), model.name, model.shared(&GpuSpec::name), set.type}) {
    const auto hint = model.recognised() ? catalogue.read_name(name) : std::nullopt;
    if (hint && hint->names_model && ids_of(catalogue.identify(name, {}, true)) == ids_of(model))
      return name;
  }
  return "";
}

std::string gpu_entry(const GpuSet& set, const GpuCatalogue& catalogue) {
  const std::string name = name_in(catalogue, set);
  const GpuModel named = catalogue.identify(name, {}, true);
  KeyList keys;
  keys.add("model", name);
  if (name.empty() || set.type != default_gres_type(named)) keys.always("type", set.type);
  keys.always("count", set.count);
  if (const std::string link = set.model->shared(&GpuSpec::link); !name.empty()) {
    if (!link.empty()) keys.add("link", link, named.shared(&GpuSpec::link));
    keys.add("link_gbs", set.model->shared(&GpuSpec::link_gbs), named.shared(&GpuSpec::link_gbs));
  }
  keys.add("pool", set.pool).add("stand_in", set.stand_in).add("mode", set.mode);
  keys.add("driver", set.driver).add("device_files", fold_files(set.device_files));
  return keys.add("cores", set.cores).add("links", set.links).in_line();
}

std::string hardware_keys(const Hardware& hardware, const Cluster& site) {
  const HostFacts& host = hardware.host;
  KeyList keys;
  keys.add("arch", host.arch).add("cpu", host.cpu).add("uarch", host.uarch).add("ghz", host.ghz);
  keys.add("cpus", hardware.cpus).add("sockets", hardware.sockets);
  keys.add("threads_per_core", hardware.threads_per_core, 1).add("memory", hardware.memory);
  keys.add("numa", host.numa).add("caches", host.caches);
  keys.add("infiniband_rails", host.infiniband_rails).add("confidential", host.confidential);
  Strings tags = hardware.tags;
  // A model that has no name is known only by its tags.
  const bool follow =
      site.gpu_tags == true && std::ranges::none_of(hardware.gpus, [&](const GpuSet& set) {
        return name_in(*site.catalogue, set).empty();
      });
  for (const std::string& tag : follow ? gpu_tags_of(hardware) : Strings()) std::erase(tags, tag);
  keys.add("tags", tags)
      .add("gres", hardware.other_gres_text)
      .add("gres_conf", hardware.gres_lines);
  Strings sets;
  for (const GpuSet& set : hardware.gpus) sets.push_back(gpu_entry(set, *site.catalogue));
  if (sets.empty()) return keys.lines();
  return keys.lines() + (sets.size() == 1
                             ? fmt::format("gpus = [{}]\n", sets[0])
                             : fmt::format("gpus = [\n  {},\n]\n", join(sets, ",\n  ")));
}

std::string node_keys(const Node& node, const Cluster& site) {
  Strings access;
  if (node.queued) access.emplace_back("slurm");
  if (node.ssh) access.emplace_back("ssh");
  KeyList keys;
  keys.add("login", node.login).add("access", access, {node.login ? "ssh" : "slurm"});
  keys.add("accounts", node.accounts);
  keys.add("state", node_state_words()[static_cast<size_t>(node.state)], node_state_words()[0]);
  keys.add("reason", node.reason).add("notes", node.notes);
  if (site.weights_stated) keys.always("weight", node.weight);
  return keys.lines();
}

std::string node_entries(const Cluster& site) {
  const auto hardware =
      once_per_class([&](const Hardware& each) { return hardware_keys(each, site); });
  const auto keys = [&](const Node& node) {
    return hardware(*node.hardware) + node_keys(node, site);
  };
  std::string text;
  for (const NodeRange& group : group_nodes(site, [&](const Node& node) {
         return keys(node) + "\n" + sharing_key(node.settings);
       })) {
    text += KeyList().add("names", group.names).entry("node") + keys(group.first()) +
            KeyList().add("slurm", settings_text(gather_settings(group.nodes))).lines();
  }
  return text;
}

std::string partition_entry(const Partition& partition, const Cluster& site) {
  const auto lacks = [&](std::string_view key) {
    return setting_of(partition.settings, key).empty();
  };
  const bool all = std::ssize(partition.nodes) == std::ranges::count_if(site.nodes, &Node::queued);
  KeyList keys;
  keys.add("name", partition.name).add("purpose", partition.purpose);
  keys.always("nodes", all ? "ALL" : fold_hosts(site.node_names(partition.nodes)));
  keys.add("default", partition.is_default);
  if (!partition.up && lacks("State")) keys.always("state", std::string("down"));
  keys.add("max_time", partition.max_time, kForever);
  keys.add("default_time", partition.default_time, site.default_time)
      .add("max_nodes", partition.max_nodes);
  if (lacks("DefMemPerCPU")) keys.add("default_memory_per_cpu", partition.defaults.memory_per_cpu);
  if (lacks("DefCpuPerGPU")) keys.add("default_cpus_per_gpu", partition.defaults.cpus_per_gpu);
  keys.add("accounts", partition.accounts.allowed).add("preemptible", partition.preemptible);
  if (lacks("TRESBillingWeights")) keys.add("billing", partition.billing);
  return keys.add("slurm", settings_text(partition.settings)).entry("partition");
}

/// With the keys in which it differs from the entry that it starts from.
std::string catalogue_entry(const GpuSpec& spec, const GpuCatalogue& earlier) {
  const GpuSpec base = starting_point(spec.id, spec.like, earlier);
  KeyList keys;
  keys.add("id", spec.id).add("like", spec.like);
  const auto add = [&](std::string_view key, auto GpuSpec::* fact) {
    keys.add(key, spec.*fact, base.*fact);
  };
  add("name", &GpuSpec::name);
  keys.add("family", spec.family, base.family.empty() ? spec.name : base.family);
  for (const auto& [key, fact] : {std::pair("sku", &GpuSpec::sku),
                                  {"vendor", &GpuSpec::vendor},
                                  {"generation", &GpuSpec::generation},
                                  {"form", &GpuSpec::form},
                                  {"link", &GpuSpec::link},
                                  {"host_arch", &GpuSpec::host_arch}})
    add(key, fact);
  for (const auto& [key, fact] : catalogue_figures()) add(key, fact);
  if (spec.usable && spec.usable != base.usable)
    keys.always("usable_mib", static_cast<int>(spec.usable->in_mib()));
  keys.add("target", spec.target, spec.cc ? cuda_target(*spec.cc) : base.target);
  add("slice", &GpuSpec::is_slice);
  add("aliases", &GpuSpec::aliases);
  add("abilities", &GpuSpec::abilities);
  add("mig", &GpuSpec::mig_profiles);
  add("pci_ids", &GpuSpec::pci_ids);
  add("source", &GpuSpec::source);
  return keys.entry("gpu");
}

Result<std::string> workload_entries(const Cluster& site) {
  std::string text;
  Cluster earlier;
  for (const Workload& each : site.workloads) {
    const std::vector<Workload> known = HETQ_TRY(workloads_of(earlier));
    const auto same = std::ranges::find(known, each.name, &Workload::name);
    const std::string like = same != known.end() && same->like == each.like ? "" : each.like;
    const Workload base = workload_base({each.name, like}, known);
    text += KeyList()
                .add("name", each.name)
                .add("like", like)
                .add("title", each.title, base.title)
                .add("aliases", each.aliases, base.aliases)
                .add("precision", each.precision, base.precision)
                .add("backends", each.backends, base.backends)
                .add("link", each.link, base.link)
                .add("bound", each.bound, base.bound)
                .add("needs", each.needs, base.needs)
                .add("wants", each.wants, base.wants)
                .add("memory_percent", each.memory_percent, base.memory_percent)
                .add("notes", each.notes, base.notes)
                .entry("workload");
    earlier.workloads.push_back(each);
  }
  return text;
}

std::string top_keys(const Cluster& site) {
  KeyList keys;
  keys.add("version", 1).add("name", site.name).add("title", site.title).add("help", site.help);
  keys.add("every_partition_must_fit", site.every_partition_must_fit)
      .add("gpu_tags", site.gpu_tags);
  keys.add("unconstrained_gpu_jobs", unconstrained_words()[static_cast<size_t>(site.unconstrained)],
           unconstrained_words()[0]);
  keys.add("partial", site.partial)
      .add("default_time", site.default_time)
      .add("operators", site.operators);
  keys.add("grace_seconds", static_cast<int>(site.grace.count()),
           static_cast<int>(Cluster().grace.count()));
  return keys.lines();
}

std::string small_entries(const Cluster& site) {
  std::string text;
  for (const Account& each : site.accounts)
    text += KeyList()
                .add("name", each.name)
                .add("purpose", each.purpose)
                .add("users", each.users)
                .entry("account");
  for (const UserLimit& each : site.limits) {
    text += KeyList()
                .add("users", each.users)
                .add("gpus", each.gpus)
                .add("cpus", each.cpus)
                .add("running", each.running)
                .add("queued", each.queued)
                .entry("limit");
  }
  for (const Pool& each : site.pools)
    text += KeyList()
                .add("name", each.name)
                .add("fabric", each.fabric)
                .add("gpus", each.gpus)
                .add("most_per_host", each.most_per_host)
                .add("pinned", fold_hosts(each.pinned))
                .add("move_time", each.move_time, Pool().move_time)
                .add("return_after", each.return_after, Pool().return_after)
                .add("timeout", each.timeout, Pool().timeout)
                .add("redfish", each.redfish)
                .add("credentials", each.credentials)
                .add("ca_file", each.ca_file)
                .add("zone", each.zone)
                .add("command", each.command)
                .add("host_command", each.host_command)
                .entry("pool");
  for (const Switch& each : site.switches) {
    text += KeyList()
                .add("name", each.name)
                .add("nodes", fold_hosts(each.nodes))
                .add("switches", fold_hosts(each.switches))
                .entry("switch");
  }
  for (const Compiler& each : site.compilers) {
    text += KeyList()
                .add("name", each.name)
                .add("backend", each.backend)
                .add("version", each.version)
                .add("arch", each.arch)
                .add("module", each.module)
                .add("path", each.path)
                .add("notes", each.notes)
                .entry("compiler");
  }
  for (const Example& each : site.examples)
    text += KeyList().add("purpose", each.purpose).add("request", each.request).entry("example");
  for (const Claim& each : site.claims)
    text += KeyList().add("needs", each.needs).always("gpus", each.gpus).entry("claim");
  return text;
}

}  // namespace

Result<std::string> site_text(const Cluster& site, const Strings& heading) {
  std::string text;
  for (const std::string& line : heading) text += std::string(trim("# " + printable(line))) + "\n";
  text += top_keys(site) + node_entries(site);
  for (const Partition& partition : site.partitions) {
    if (!site.partitions_implied) text += partition_entry(partition, site);
  }
  text += small_entries(site);
  text += HETQ_TRY(workload_entries(site));
  GpuCatalogue earlier = *builtin_catalogue();
  for (const GpuSpec& spec : site.catalogue->specs()) {
    if (const GpuSpec* known = earlier.find(spec.id); known != nullptr && *known == spec) continue;
    text += catalogue_entry(spec, earlier);
    earlier.add(spec);
  }
  // Slurm allows names, such as those that are not UTF-8, that this file cannot hold.
  HETQ_TRY(read_site(text, "the new site file"));
  return text;
}

Strings heading_of(std::string_view text) {
  Strings lines;
  for (const std::string_view line : split(without_bom(text), '\n')) {
    if (!line.starts_with('#')) break;
    lines.emplace_back(cut(line.substr(line.starts_with("# ") ? 2 : 1), '\r').first);
  }
  return lines;
}

Strings fold_files(const Strings& files) {
  const std::string folded = fold_hosts(files);
  const bool same = folded.contains("[") && expand_hosts(folded).value_or(Strings()) == files;
  return same ? split_list(folded) : files;
}

}  // namespace hetq
