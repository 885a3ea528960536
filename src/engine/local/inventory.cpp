#include "engine/local/inventory.hpp"

#include <fmt/format.h>

#include "engine/files.hpp"
#include "model/identify.hpp"
#include "site/overlay.hpp"
#include "site/site_file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

std::shared_ptr<const GpuModel> labelled_stand_in(GpuModel model) {
  model.name += " (stand-in)";
  return std::make_shared<const GpuModel>(std::move(model));
}

/// A selector that is not `plain` is one that no runtime takes for a real card.
void add_stand_ins(const GpuSet& set, bool plain, std::vector<Unit>& units) {
  const std::string vendor = set.model->shared(&GpuSpec::vendor);
  for (size_t i = 0; i < static_cast<size_t>(set.count); ++i) {
    const auto number = static_cast<int>(units.size());
    Device device{.vendor = vendor.empty() ? "nvidia" : vendor,
                  .selector = fmt::format("{}{}", plain ? "" : "stand-in-", number)};
    if (!set.device_files.empty()) device.files = {set.device_files[i]};
    units.push_back({std::move(device), number});
  }
}

void add_devices(const Machine& machine, const GpuCatalogue& catalogue, Hardware& hardware,
                 std::vector<Unit>& units) {
  std::vector<std::vector<Unit>> by_set;
  int number = 0;
  for (const Device& device : machine.devices) {
    GpuModel model = identify_device(device, catalogue);
    const auto set = static_cast<size_t>(
        std::ranges::find(hardware.gpus, model.name, [](auto& each) { return each.model->name; }) -
        hardware.gpus.begin());
    if (set == hardware.gpus.size()) {
      std::string type = default_gres_type(model);
      hardware.gpus.push_back(
          {std::move(type), 0, std::make_shared<const GpuModel>(std::move(model))});
      by_set.emplace_back();
    }
    ++hardware.gpus[set].count;
    by_set[set].push_back({device, number++});
  }
  for (const auto& set : by_set) units.insert(units.end(), set.begin(), set.end());
}

void add_stated(const Hardware& stated, Hardware& hardware, Inventory& inventory) {
  if (stated.cpus > 0) hardware.cpus = stated.cpus;
  if (stated.memory > Bytes()) hardware.memory = stated.memory;
  hardware.tags = stated.tags;
  for (GpuSet set : stated.gpus) {
    if (!set.stand_in) continue;
    set.model = labelled_stand_in(*set.model);
    add_stand_ins(set, false, inventory.gpus.front());
    add_unique(inventory.stand_in_vendors, set.model->shared(&GpuSpec::vendor));
    hardware.gpus.push_back(std::move(set));
  }
}

NodeLayout layout_of(const Machine& machine, const Hardware& hardware,
                     const std::vector<Unit>& units) {
  NodeLayout layout;
  // More CPUs than there are can only be shared by the kernel.
  if (hardware.cpus <= std::ssize(machine.cpu_ids)) layout.cpu_ids = machine.cpu_ids;
  if (machine.devices.empty() || units.size() > kMaxLinkedGpus) return layout;
  for (const Unit& unit : units) {
    GpuMask& links = layout.links.emplace_back();
    for (size_t other = 0; other < units.size(); ++other)
      links[other] = contains(unit.device.peers, units[other].device.card);
    layout.near_cpus.push_back(unit.device.near_cpus);
  }
  return layout;
}

/// The site's partitions that hold this machine or, where it has none, one of its own.
std::vector<Partition> partitions_of(const Cluster& site, std::optional<size_t> node,
                                     const Hardware& hardware) {
  std::vector<Partition> partitions;
  // A node that people reach by SSH is in its site's partitions only for Slurm.
  const bool listed = node && !site.partitions_implied && !site.nodes[*node].ssh;
  for (const Partition& partition : site.partitions) {
    if (listed && contains(partition.nodes, *node)) partitions.push_back(partition);
  }
  if (partitions.empty())
    partitions.push_back({.name = "local", .default_time = site.default_time});
  if (std::ranges::none_of(partitions, &Partition::is_default))
    partitions.front().is_default = true;
  const bool unified = !hardware.gpus.empty() && hardware.gpus.front().model->has("unified");
  for (Partition& partition : partitions) {
    partition.nodes = {0};
    // A job that does not say takes the share of memory that goes with its CPUs. An APU's memory is
    // the host's, so there it is the share that goes with its GPUs.
    JobDefaults& defaults = partition.defaults;
    if (!defaults.memory_per_cpu)
      defaults.memory_per_cpu =
          Bytes::mib(std::max<int64_t>(1, hardware.memory.in_mib() / hardware.cpus));
    if (unified)
      defaults.memory_per_gpu = Bytes::mib(hardware.memory.in_mib() / hardware.gpu_count());
  }
  return partitions;
}

Result<Inventory> this_machine(const Setup& setup) {
  const Machine& machine = setup.machine;
  Cluster site = HETQ_TRY(
      parse_site(setup.site_path.empty() ? "version = 1" : setup.site_text, setup.site_path));
  std::optional<size_t> entry;
  for (size_t i = 0; i < site.nodes.size(); ++i) {
    if (site.nodes[i].name == machine.name || (!entry && site.nodes[i].name == "localhost"))
      entry = i;
  }
  Inventory inventory{.gpus = {{}}};
  Hardware hardware{
      .cpus = machine.cpus,
      .memory = machine.memory,
      .host = {
          .arch = machine.arch, .cpu = machine.cpu, .infiniband_rails = machine.infiniband_rails}};
  add_devices(machine, *site.catalogue, hardware, inventory.gpus.front());
  if (entry) add_stated(*site.nodes[*entry].hardware, hardware, inventory);
  inventory.layouts = {layout_of(machine, hardware, inventory.gpus.front())};
  Cluster& cluster = inventory.cluster;
  cluster = {.name = "local",
             .partitions = partitions_of(site, entry, hardware),
             .limits = site.limits,
             .operators = site.operators,
             .grace = site.grace,
             .warnings = machine.problems,
             .slurm_places = false};
  cluster.nodes.push_back(
      {.name = machine.name, .hardware = std::make_shared<const Hardware>(std::move(hardware))});
  site.partitions.clear();
  site.nodes = entry ? std::vector{site.nodes[*entry]} : std::vector<Node>();
  for (Node& node : site.nodes)
    node = {.name = machine.name, .hardware = node.hardware, .notes = node.notes};
  site.pools.clear();
  add_site_facts(cluster, site);
  cluster.accounts = site.accounts;
  cluster.unconstrained = site.unconstrained;
  identify_hardware(cluster);
  return inventory;
}

Status choose_accounts(Cluster& cluster, const Strings& held) {
  Strings names;
  for (const Account& account : cluster.accounts) names.push_back(account.name);
  for (const Partition& partition : cluster.partitions)
    add_all_unique(names, partition.accounts.allowed);
  cluster.accounts.clear();
  for (const std::string& name : held.empty() ? names : held) {
    if (!names.empty() && !contains(names, name)) {
      return bad_input(fmt::format("the site has no account '{}'", name),
                       suggest(name, names, listing("accounts", names)));
    }
    cluster.accounts.push_back({name});
  }
  return {};
}

Result<Inventory> stand_in_site(const Setup& setup) {
  Inventory inventory{HETQ_TRY(read_described_cluster(setup.site_path, setup.site_text))};
  Cluster& cluster = inventory.cluster;
  if (cluster.name.empty()) cluster.name = "rehearsal";
  HETQ_TRY(choose_accounts(cluster, setup.accounts));
  for (Pool& pool : cluster.pools) pool.move_time = {};
  for (Partition& partition : cluster.partitions) partition.groups = partition.qos = {};
  std::map<const GpuModel*, std::shared_ptr<const GpuModel>> models;
  std::map<std::shared_ptr<const Hardware>, std::shared_ptr<const Hardware>> stand_ins;
  for (Node& node : cluster.nodes) {
    auto& stand_in = stand_ins[node.hardware];
    if (!stand_in) {
      Hardware hardware = *node.hardware;
      for (GpuSet& set : hardware.gpus) {
        auto& model = models[set.model.get()];
        if (!model) model = labelled_stand_in(*set.model);
        set = {set.type, set.count, model, set.pool, true};
      }
      stand_in = std::make_shared<const Hardware>(std::move(hardware));
    }
    node.hardware = stand_in;
    std::vector<Unit>& units = inventory.gpus.emplace_back();
    for (const GpuSet& set : stand_in->gpus)
      add_stand_ins(set, setup.machine.devices.empty(), units);
  }
  return inventory;
}

}  // namespace

std::optional<int> Inventory::find_gpu(size_t node, std::string_view selector) const {
  const auto found =
      std::ranges::find(gpus[node], selector, [](auto& unit) { return unit.device.selector; });
  return found != gpus[node].end() ? std::optional(static_cast<int>(found - gpus[node].begin()))
                                   : std::nullopt;
}

Result<Inventory> make_inventory(const Setup& setup) {
  Inventory inventory = HETQ_TRY(setup.rehearsal ? stand_in_site(setup) : this_machine(setup));
  inventory.speeds_path =
      speeds_beside(setup.site_path.empty() ? config_folder() + "/site.toml" : setup.site_path);
  inventory.cluster.policy = {.by_turns = true};
  for (const Device& device : setup.machine.devices)
    add_unique(inventory.real_vendors, device.vendor);
  return inventory;
}

Machine rehearsal_host() {
  Machine machine{.name = host_name(), .arch = host_arch()};
  for (const auto& [vendor, driver] :
       {std::pair("nvidia", "nvidia"), {"amd", "amdgpu"}, {"intel", "i915"}, {"intel", "xe"}}) {
    if (path_exists(fmt::format("/sys/module/{}", driver)))
      machine.devices.push_back({.vendor = vendor});
  }
  if (path_exists("/dev/nvidiactl")) machine.devices.push_back({.vendor = "nvidia"});
  return machine;
}

}  // namespace hetq
