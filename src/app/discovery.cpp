#include "app/discovery.hpp"

#include <fmt/format.h>

#include <atomic>
#include <set>
#include <thread>

#include "engine/slurm/slurm_engine.hpp"
#include "model/gpu_tags.hpp"
#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "site/capture.hpp"
#include "site/capture_reader.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

struct Host {
  std::string source;
  std::string name;  ///< Empty where the capture is to tell.
  std::optional<Ssh> ssh;
  bool live = true;
  std::string folder;
  Status taken;
};

/// The name by which a host is reached is the one that Slurm and users know it by.
Result<Host> ssh_host(const std::string& url) {
  Ssh ssh = HETQ_TRY(Ssh::parse(url));
  std::string name(cut(ssh.host(), '.').first);
  if (to_integer(name) || name == "localhost") name.clear();
  return Host{url, name, std::move(ssh)};
}

Result<std::vector<Host>> hosts_of(const Strings& sources) {
  std::vector<Host> hosts;
  for (const std::string& source : sources) {
    if (source == "local") {
      hosts.push_back({"this machine"});
    } else if (source == "slurm") {
      for (const Node& node : HETQ_TRY(open_slurm("")->cluster(Detail::kHardware)).nodes) {
        hosts.push_back(HETQ_TRY(ssh_host("ssh://" + node.name)));
        hosts.back().name = node.name;
      }
    } else if (source.starts_with("ssh://")) {
      for (const std::string& url : HETQ_TRY(expand_hosts(source)))
        hosts.push_back(HETQ_TRY(ssh_host(url.starts_with("ssh://") ? url : "ssh://" + url)));
    } else if (path_exists(source)) {
      hosts.push_back({.source = source, .live = false});
    } else {
      return bad_input(fmt::format("'{}' is neither a host nor a capture", source),
                       "Write local, slurm, ssh://HOST or ssh://node[01-08], or give a path.");
    }
  }
  return hosts;
}

void take_captures(std::vector<Host>& hosts) {
  constexpr size_t kMostAtOnce = 16;
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> workers;
  while (workers.size() < std::min(kMostAtOnce, hosts.size())) {
    workers.emplace_back([&] {
      for (size_t i = next++; i < hosts.size(); i = next++) {
        Host& host = hosts[i];
        if (host.live) host.taken = take_capture(host.ssh ? &*host.ssh : nullptr, host.folder);
      }
    });
  }
}

/// From "h200__590.48.01" or "node.tar.gz".
std::string name_from_path(const std::string& path) {
  std::string whole = real_path(path);
  if (whole.ends_with('/')) whole.pop_back();
  const std::string base = base_name(whole);
  const auto end =
      std::ranges::find_if(base, [](char c) { return !is_letter(c) && !is_digit(c) && c != '-'; });
  return end == base.begin() ? "capture" : std::string(base.begin(), end);
}

Result<Discovered> read_host(const Host& host, GpuCatalogue& catalogue) {
  Result<Discovered> read = read_capture(
      host.live ? host.folder : HETQ_TRY(open_capture(host.source, host.folder)), catalogue);
  // The user knows nothing of the folder in which it was laid out.
  if (!read && (read.error().place.empty() || read.error().place.starts_with(host.folder))) {
    std::string& place = read.error().place;
    place = host.source + place.substr(std::min(place.rfind(':'), place.size()));
  }
  return read;
}

void keep_choices(Hardware& measured, const Hardware& stated) {
  for (GpuSet old : stated.gpus) {
    const auto set = std::ranges::find_if(measured.gpus, [&](const GpuSet& each) {
      const bool only_ones = stated.gpus.size() == 1 && measured.gpus.size() == 1;
      return old.model->recognised() ? may_be_same(*old.model, *each.model) : only_ones;
    });
    if (old.stand_in || (set == measured.gpus.end() && !old.pool.empty())) {
      if (!old.stand_in) old = {.type = old.type, .model = old.model, .pool = old.pool};
      measured.gpus.push_back(std::move(old));
    } else if (set != measured.gpus.end()) {
      set->type = old.type;
      set->pool = old.pool;
      if (old.model->name == set->model->name &&
          old.model->shared(&GpuSpec::link) == set->model->shared(&GpuSpec::link))
        set->model = old.model;
    }
  }
  measured.tags = stated.tags;
  measured.other_gres = stated.other_gres;
  measured.other_gres_text = stated.other_gres_text;
  measured.gres_lines = stated.gres_lines;
  fill_in(measured.host, stated.host);
  // One MiB is what Slurm takes where nothing is stated.
  if (measured.memory == Bytes() ||
      (stated.memory > Bytes::mib(1) && stated.memory < measured.memory))
    measured.memory = stated.memory;
  if (measured.cpus > 0 && (stated.cpus == 0 || stated.cpus >= measured.cpus)) return;
  const bool same_cores =
      stated.sockets == measured.sockets &&
      stated.cpus / stated.threads_per_core == measured.cpus / measured.threads_per_core;
  measured.cpus = stated.cpus;
  measured.sockets = stated.sockets;
  measured.threads_per_core = stated.threads_per_core;
  for (GpuSet& set : same_cores ? std::span<GpuSet>() : measured.gpus) set.cores.clear();
}

}  // namespace

Result<Discovery> discover(const Strings& sources,
                           const std::shared_ptr<const GpuCatalogue>& catalogue,
                           const std::string& save_folder) {
  std::vector<Host> hosts = HETQ_TRY(hosts_of(sources));
  if (!save_folder.empty()) HETQ_TRY(make_private_folder(save_folder));
  const TemporaryFolder scratch =
      HETQ_TRY(save_folder.empty() ? TemporaryFolder::make()
                                   : TemporaryFolder::beside(save_folder + "/captures"));
  for (size_t i = 0; i < hosts.size(); ++i)
    hosts[i].folder = fmt::format("{}/{}", scratch.path(), i);
  take_captures(hosts);
  const auto extended = std::make_shared<GpuCatalogue>(*catalogue);
  Discovery result{.found = {.catalogue = extended, .partitions_implied = true}};
  std::set<std::string> names;
  for (const Host& host : hosts) {
    if (!host.taken) {
      result.problems.push_back(fmt::format("{}: {}", host.source, host.taken.error().cause));
      continue;
    }
    Discovered each = HETQ_TRY(read_host(host, *extended));
    Node& node = each.node;
    node.name = host.name.empty()
                    ? name_from_path(node.name.empty() ? host.source : "/" + node.name)
                    : host.name;
    node.place = host.source;
    if (!names.insert(node.name).second)
      each.warnings = {"it was found twice; the first counts"};
    else if (each.problems.empty())
      result.found.nodes.push_back(node);
    for (const std::string& text : each.problems)
      result.problems.push_back(fmt::format("{}: {}", node.name, text));
    for (const std::string& text : each.warnings)
      result.found.warnings.push_back(fmt::format("{}: {}", node.name, text));
    if (host.live && !save_folder.empty() &&
        rename(host.folder.c_str(), (save_folder + "/" + node.name).c_str()) != 0)
      result.found.warnings.push_back(
          fmt::format("{}: its capture is not saved: {}", node.name, os_error()));
  }
  return result;
}

void round_memory_down(Cluster& found) {
  constexpr int64_t kStepMib = 64;
  std::set<int64_t> sizes;
  for (const Node& node : found.nodes) sizes.insert(node.hardware->memory.in_mib());
  change_hardware(found, [&](Hardware& hardware) {
    const int64_t least =
        *sizes.lower_bound(hardware.memory.in_mib() - hardware.memory.in_mib() / 200);
    hardware.memory = Bytes::mib((least - least / 200) / kStepMib * kStepMib);
  });
}

void enter_hardware(Cluster& site, const Cluster& found) {
  site.catalogue = found.catalogue;
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < site.nodes.size(); ++i) positions[site.nodes[i].name] = i;
  for (const Node& real : found.nodes) {
    if (!positions.contains(real.name)) {
      site.nodes.push_back(real);
      continue;
    }
    Node& node = site.nodes[positions[real.name]];
    Hardware hardware = *real.hardware;
    keep_choices(hardware, *node.hardware);
    for (const std::string& tag : site.gpu_tags == true ? gpu_tags_of(*node.hardware) : Strings())
      std::erase(hardware.tags, tag);
    node.hardware = std::make_shared<const Hardware>(std::move(hardware));
  }
}

}  // namespace hetq
