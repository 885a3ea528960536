#include "site/hardware_entry.hpp"

#include <fmt/format.h>

#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "site/catalogue_file.hpp"
#include "slurmtext/cluster_text.hpp"
#include "slurmtext/slurm_conf.hpp"

namespace hetq {
namespace {

constexpr int kMostGpusOfAKind = 1024;

/// One for each GPU. A pattern such as /dev/nvidia[0-3] stands for several.
Result<Strings> expand_files(const Strings& patterns) {
  Strings files;
  for (const std::string& pattern : patterns) {
    const Strings more = pattern.contains("[") ? HETQ_TRY(expand_hosts(pattern)) : Strings{pattern};
    files.insert(files.end(), more.begin(), more.end());
  }
  return files;
}

void read_devices(TomlTable& entry, GpuSet& set) {
  entry.read("device_files", set.device_files);
  set.device_files = expand_files(set.device_files).value_or(Strings{"", ""});
  entry.read("cores", set.cores);
  entry.read("links", set.links);
  for (const auto& [key, list] : {std::pair("device_files", &set.device_files),
                                  {"cores", &set.cores},
                                  {"links", &set.links}}) {
    if (list->empty() || (std::ssize(*list) == set.count && !contains(*list, ""))) continue;
    entry.fail(
        key,
        fmt::format("{} does not have an entry for each of the {}", key, counted(set.count, "GPU")),
        "Give as many as count, or leave the key out.");
  }
}

/// The set has no model where the entry names none.
Result<GpuSet> read_gpu_entry(TomlTable entry, const Cluster& site) {
  GpuSet set{.count = 1};
  std::string name;
  std::optional<std::string> type;
  std::string link;
  std::optional<double> link_gbs;
  entry.read("type", type);
  type ? entry.read("model", name) : entry.require("model", name);
  entry.read("count", set.count);
  if (set.count > kMostGpusOfAKind) {
    entry.fail("count", fmt::format("a node has at most {} GPUs of a kind", kMostGpusOfAKind),
               "Give the number on each node.");
  }
  entry.read_choice("link", link, link_names());
  entry.read("link_gbs", link_gbs);
  entry.read("pool", set.pool);
  entry.read("stand_in", set.stand_in);
  entry.read("driver", set.driver);
  entry.read("mode", set.mode);
  read_devices(entry, set);
  Strings pools;
  for (const Pool& pool : site.pools) pools.push_back(pool.name);
  if (!set.pool.empty() && !contains(pools, set.pool)) {
    entry.fail("pool", fmt::format("no [[pool]] is named '{}'", set.pool),
               suggest(set.pool, pools, "Define it, or remove it here."));
  }
  if (const auto hint = site.catalogue->read_name(name);
      !name.empty() && (!hint || !hint->names_model)) {
    entry.fail(
        "model", fmt::format("'{}' is not a GPU that hetq knows", name),
        suggest(
            name, site.catalogue->aliases(),
            "Use an id from `hetq gpus --catalogue`, or describe the card in a [[gpu]] entry."));
  }
  if (name.empty() && (!link.empty() || link_gbs))
    entry.fail("link", "a link needs a model", "Add model = \"...\", or leave the link out.");
  HETQ_TRY(entry.finish());
  set.type = type.value_or("");
  if (name.empty()) return set;
  GpuModel model = site.catalogue->identify(name, {}, true);
  for (GpuSpec& spec : model.variants) {
    if (!link.empty()) set_link(spec, link);
    if (link_gbs) spec.link_gbs = link_gbs;
  }
  if (!type) set.type = default_gres_type(model);
  set.model = std::make_shared<const GpuModel>(std::move(model));
  return set;
}

void read_other_gres(TomlTable& entry, Hardware& hardware) {
  Strings items;
  entry.read("gres", items);
  if (const Status added = add_gres(join(items, ","), hardware); !added)
    entry.fail("gres", added.error().cause, added.error().remedy);
  if (!hardware.gpus.empty())
    entry.fail("gres", "GPUs have a key of their own", "List them in gpus.");
  entry.read("gres_conf", hardware.gres_lines);
  for (const std::string& line : hardware.gres_lines) {
    if (const auto settings = parse_settings(line); !settings)
      entry.fail("gres_conf", settings.error().cause,
                 "Write it as in gres.conf, without NodeName.");
  }
}

}  // namespace

Result<Bytes> parse_site_memory(const std::string& text) {
  std::string compact = lower(text);
  std::erase_if(compact, [](char c) { return c == ' ' || c == 'i'; });
  const size_t unit = std::min(compact.find_first_not_of("0123456789."), compact.size());
  const auto number = to_number(compact.substr(0, unit));
  const auto one = parse_memory("1" + compact.substr(unit));
  if (!number || !one || !compact.contains(".") || *number > 1e5) return parse_memory(compact);
  return Bytes::mib(static_cast<int64_t>(*number * static_cast<double>(one->in_mib())));
}

Result<std::string> parse_arch(const std::string& text) {
  if (!canonical_arch(text).empty()) return canonical_arch(text);
  return bad_input(fmt::format("'{}' is not a CPU architecture", text),
                   "Use x86_64, aarch64 or ppc64le.");
}

Result<Hardware> read_hardware_entry(TomlTable& entry, const Cluster& site) {
  Hardware hardware;
  entry.read("cpus", hardware.cpus);
  entry.read("sockets", hardware.sockets);
  entry.read("threads_per_core", hardware.threads_per_core);
  hardware.threads_per_core = std::max(1, hardware.threads_per_core);
  entry.read_with("memory", hardware.memory, parse_site_memory);
  entry.read("tags", hardware.tags);
  HostFacts& host = hardware.host;
  entry.read_with("arch", host.arch, parse_arch);
  entry.read("cpu", host.cpu);
  entry.read("uarch", host.uarch);
  entry.read("ghz", host.ghz);
  entry.read("infiniband_rails", host.infiniband_rails);
  entry.read("confidential", host.confidential);
  entry.read("numa", host.numa);
  entry.read("caches", host.caches);
  read_other_gres(entry, hardware);
  for (const toml::table* gpus : entry.tables("gpus"))
    hardware.gpus.push_back(HETQ_TRY(read_gpu_entry(TomlTable(*gpus), site)));
  for (GpuSet& set : hardware.gpus) {
    if (!set.model)
      set.model = std::make_shared<const GpuModel>(model_shown(set, hardware, *site.catalogue));
  }
  return hardware;
}

}  // namespace hetq
