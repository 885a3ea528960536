#include "app/inventory.hpp"

#include <fmt/format.h>

#include "app/discovery.hpp"
#include "model/identify.hpp"
#include "site/contradictions.hpp"
#include "site/drift.hpp"
#include "site/hook_files.hpp"
#include "site/import.hpp"
#include "site/pages.hpp"
#include "site/published.hpp"
#include "site/site_writer.hpp"
#include "slurmtext/slurm_conf.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

Result<std::string> read_whole(const std::string& path) { return read_file(path); }

bool is_gres_conf(const std::string& path) {
  const auto lines =
      is_regular_file(path) ? read_conf_lines(path, read_whole) : std::vector<ConfLine>();
  return lines && std::ranges::any_of(*lines, [](const ConfLine& line) {
           return !line.get("Name").empty() || !line.get("AutoDetect").empty();
         });
}

Result<Cluster> read_inventory(const std::string& target) {
  if (is_gres_conf(target))
    return inventory_of(HETQ_TRY(with_facts(HETQ_TRY(nodes_of_gres_conf(target, read_whole)), "",
                                            Detail::kInventory)),
                        {target, "", read_whole});
  if (target == "local" || lower(target).ends_with(".toml"))
    return bad_input(fmt::format("'{}' is not a Slurm", target),
                     "Give slurm, ssh://HOST, a snapshot or a slurm.conf. For this machine's "
                     "hardware, use `hetq discover`.");
  const std::unique_ptr<Engine> engine = HETQ_TRY(open_without_site(target));
  Cluster slurm = HETQ_TRY(engine->cluster(Detail::kInventory));
  const auto beside = [&](const char* name) {
    const std::string path = engine->conf_folder() + "/" + name;
    return !engine->conf_folder().empty() && path_exists(path) ? path : "";
  };
  const auto has_gpus = [](const Node& node) { return !node.hardware->gpus.empty(); };
  if (beside(saved::kGres).empty() && std::ranges::any_of(slurm.nodes, has_gpus))
    slurm.warnings.emplace_back(
        "there is no gres.conf to read here, so the GPUs' device files and cores are unknown");
  return inventory_of(std::move(slurm),
                      {beside(saved::kGres), beside(saved::kTopology), read_whole});
}

Result<Cluster> complete_site(const SiteFile& file) {
  Cluster site = HETQ_TRY(parse_site(file.text, file.path));
  HETQ_TRY(at(file.path, check_complete(site)));
  return site;
}

void show_live_state(Cluster& site, const Cluster& live) {
  const auto index = live.node_index();
  for (Node& node : site.nodes) {
    const auto real = index.find(node.name);
    if (real != index.end() &&
        (node.state != NodeState::kDead || live.nodes[real->second].state == NodeState::kUp))
      node.state = live.nodes[real->second].state;
  }
  const Strings tags = live.tags();
  change_hardware(site, [&](Hardware& hardware) {
    std::erase_if(hardware.tags,
                  [&](const std::string& tag) { return !std::ranges::binary_search(tags, tag); });
  });
  for (Partition& partition : site.partitions) {
    if (const Partition* real = live.find_partition(partition.name)) partition.up = real->up;
  }
}

}  // namespace

Result<SiteFile> find_site_file(const std::string& named, const Settings& settings) {
  const std::string path = named.empty() ? own_site_path(settings) : named;
  if (path.empty())
    return bad_input("there is no site file",
                     "Name one, or make one with `hetq site import -o site.toml`.");
  return SiteFile{path, HETQ_TRY(read_file(or_example(path)))};
}

Result<std::string> import_site(const std::string& target, const SiteFile& earlier,
                                Strings& warnings) {
  Cluster site = HETQ_TRY(read_inventory(target));
  if (!trim(earlier.text).empty()) {
    site = with_earlier_facts(std::move(site), HETQ_TRY(parse_site(earlier.text, earlier.path)));
  }
  warn_of_unknown_models(site);
  warnings = site.warnings;
  const Strings heading = heading_of(earlier.text);
  return site_text(
      site, heading.empty()
                ? Strings{"A site file for hetq, imported from Slurm. Add what Slurm does not "
                          "know: exact GPU",
                          "models, purposes, compilers, and nodes that are reached only by SSH."}
                : heading);
}

Result<CheckReport> check_site(const SiteFile& file, const Strings& targets, const Strings& hosts) {
  SiteReading reading = HETQ_TRY(read_site(file.text, file.path));
  Cluster& site = reading.site;
  identify_hardware(site);
  CheckReport report{std::move(reading.flaws)};
  const auto add = [&](std::vector<Finding> more) {
    std::ranges::move(more, std::back_inserter(report.findings));
  };
  add(find_contradictions(site));
  for (const std::string& target : targets) {
    const Result<Cluster> slurm = HETQ_TRY(open_without_site(target))->cluster(Detail::kInventory);
    if (!slurm && slurm.error().kind != ErrorKind::kEngine) return Failure(slurm.error());
    if (!slurm) report.failures.push_back(fmt::format("{}: {}", target, slurm.error().cause));
    if (!slurm) continue;
    add(drift_from_slurm(site, *slurm, target));
    report.compared.push_back(target);
    std::ranges::copy(slurm->warnings, std::back_inserter(report.warnings));
  }
  if (hosts.empty()) return report;
  const Discovery hardware = HETQ_TRY(discover(hosts, site.catalogue, ""));
  add(drift_from_hardware(site, hardware.found));
  report.compared.push_back("the hardware of " + counted(std::ssize(hardware.found.nodes), "node"));
  std::ranges::copy(hardware.problems, std::back_inserter(report.failures));
  std::ranges::copy(hardware.found.warnings, std::back_inserter(report.warnings));
  return report;
}

Result<SlurmFiles> generate_slurm_files(const SiteFile& file) {
  SlurmFiles generated = HETQ_TRY(slurm_files(as_published(HETQ_TRY(complete_site(file)))));
  const std::string module = installed_part({"hetq_hook.so", "../libexec/hetq/hetq_hook.so"});
  if (module.empty()) {
    generated.warnings.emplace_back(
        "hetq_hook.so is not installed beside hetq, so there is no submit hook");
    return generated;
  }
  std::ranges::move(hook_files(file.text, module), std::back_inserter(generated.files));
  return generated;
}

Result<std::vector<GeneratedFile>> generate_pages(const SiteFile& file, Engine* live,
                                                  bool for_sphinx) {
  Cluster site = as_published(HETQ_TRY(complete_site(file)));
  if (live != nullptr) show_live_state(site, HETQ_TRY(live->cluster(Detail::kHardware)));
  return site_pages(site, for_sphinx);
}

}  // namespace hetq
