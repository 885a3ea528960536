#include "site/hwloc_xml.hpp"

#include <expat.h>
#include <fmt/format.h>

#include <charconv>

#include "model/identify.hpp"
#include "slurmtext/control_text.hpp"

namespace hetq {
namespace {

/// Its attributes and its <info> pairs share one map: the former are in lower case.
struct HwlocObject {
  std::map<std::string, std::string, std::less<>> facts;
  size_t parent = 0;

  [[nodiscard]] std::string_view get(std::string_view key) const {
    const auto found = facts.find(key);
    return found != facts.end() ? trim(found->second) : "";
  }
  [[nodiscard]] int64_t number(std::string_view key) const {
    return std::clamp<int64_t>(to_integer(get(key)).value_or(0), 0, int64_t{1} << 46);
  }
};

/// The first object stands for the topology itself.
struct HwlocTree {
  std::vector<HwlocObject> objects = {{}};
  size_t open = 0;
};

void on_start(void* data, const char* element, const char** attributes) {
  HwlocTree& tree = *static_cast<HwlocTree*>(data);
  HwlocObject read{.parent = tree.open};
  for (; *attributes != nullptr; attributes += 2) read.facts.emplace(attributes[0], attributes[1]);
  if (std::string_view(element) == "info")
    tree.objects[tree.open].facts.emplace(read.get("name"), read.get("value"));
  if (std::string_view(element) != "object") return;
  tree.open = tree.objects.size();
  tree.objects.push_back(std::move(read));
}

void on_end(void* data, const char* element) {
  HwlocTree& tree = *static_cast<HwlocTree*>(data);
  if (std::string_view(element) == "object") tree.open = tree.objects[tree.open].parent;
}

/// "0x3,,0x1": words of 32 bits, the highest first.
std::vector<int> cpus_in_set(std::string_view cpuset) {
  constexpr int kBits = 32;
  const auto words = split(cpuset, ',');
  std::vector<int> cpus;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = cut(words[words.size() - 1 - i], 'x').second;
    uint32_t bits = 0;
    std::from_chars(word.data(), word.data() + word.size(), bits, 16);
    for (int bit = 0; bit < kBits; ++bit) {
      if (((bits >> bit) & 1U) != 0) cpus.push_back(static_cast<int>(i) * kBits + bit);
    }
  }
  return cpus;
}

int cache_level(const HwlocObject& object) {
  const bool for_instructions = object.get("cache_type") == "2";
  return object.get("type").ends_with("Cache") && !for_instructions
             ? static_cast<int>(object.number("depth"))
             : 0;
}

HostLayout layout_in(const std::vector<HwlocObject>& objects, std::string& host) {
  const auto first = [&](std::string_view key) {
    const auto found =
        std::ranges::find_if(objects, [&](auto& each) { return !each.get(key).empty(); });
    return found != objects.end() ? found->get(key) : "";
  };
  host = cut(first("HostName"), '.').first;
  HostLayout layout{facts_of({first("CPUModel"), first("CPUVendor"), first("CPUFamilyNumber"),
                              first("CPUModelNumber"), first("CPUStepping"), first("CPUPart")})};
  layout.facts.arch = canonical_arch(first("Architecture"));
  if (const auto mhz = to_number(first("FrequencyBaseMHz")); mhz && !layout.facts.ghz)
    layout.facts.ghz = *mhz / 1000;
  std::map<int, Bytes> caches;
  for (const HwlocObject& object : objects) {
    const std::string_view type = object.get("type");
    layout.cpus += static_cast<int>(type == "PU");
    layout.cores += static_cast<int>(type == "Core");
    if (type == "Package" || type == "Socket")
      layout.sockets.push_back(cpus_in_set(object.get("cpuset")));
    if (cache_level(object) > 0) caches[cache_level(object)] += Bytes(object.number("cache_size"));
    // A superchip shows its GPU's memory as further NUMA domains.
    if (object.get("subtype") == "GPUMemory" || object.number("local_memory") == 0) continue;
    const std::vector<int> near = cpus_in_set(object.get("cpuset"));
    if (!near.empty()) layout.memory += Bytes(object.number("local_memory"));
    if (!near.empty()) add_unique(layout.facts.numa, fold_ranges(near));
  }
  for (const auto& [level, size] : caches) layout.facts.caches.push_back(cache_words(level, size));
  return layout;
}

/// `parts` are what the vendor's library shows of the card, if hwloc had one.
std::vector<Device> devices_of(Device card, const std::vector<const HwlocObject*>& parts,
                               const GpuCatalogue& catalogue) {
  if (parts.empty()) return {card};
  const std::string_view name = parts.front()->get("GPUModel");
  card.name = name.substr(name.contains("Instinct ") ? name.find("Instinct ") : 0);
  const double cores = identify_device(card, catalogue).shared(&GpuSpec::cores).value_or(0);
  std::vector<Device> devices;
  for (const HwlocObject* part : parts) {
    Device& device = devices.emplace_back(card);
    device.card = part->get("name");
    for (const std::string_view peer : split(part->get("XGMIPeers"), ' ')) {
      if (!peer.empty()) device.peers.emplace_back(peer);
    }
    const int64_t kib = part->number("RSMIVRAMSize");
    if (kib > 0) device.memory = Bytes(kib * 1024);
    if (parts.size() > 1)
      device.simds = static_cast<int>(cores / kLanesPerSimd / static_cast<double>(parts.size()));
  }
  return devices;
}

void add_pci_devices(const std::vector<HwlocObject>& objects, const GpuCatalogue& catalogue,
                     HwlocTopology& topology) {
  constexpr std::string_view kPortActive = "4";
  std::map<size_t, std::vector<const HwlocObject*>> parts;
  int rails = 0;
  for (const HwlocObject& object : objects) {
    const std::string_view name = object.get("name");
    if (name.starts_with("rsmi") || name.starts_with("nvml"))
      parts[object.parent].push_back(&object);
    // An Ethernet port has no local id.
    for (const std::string port : {"Port1", "Port2"})
      rails += static_cast<int>(object.get(port + "State") == kPortActive &&
                                object.get(port + "LID") != "0x0");
  }
  for (size_t i = 0; i < objects.size(); ++i) {
    if (objects[i].get("type") != "PCIDev") continue;
    topology.lists_devices = true;
    const auto [kind, ids] = cut(objects[i].get("pci_type"), '[');
    const PciDevice pci{std::string(trim(kind)), std::string(cut(ids, ']').first)};
    topology.has_nvswitch |= pci.is_nvswitch();
    Device card{.vendor = pci.gpu_vendor(catalogue), .pci_id = pci.id};
    if (card.vendor.empty() && parts.contains(i))
      card.vendor = pci.id.starts_with("1002") ? "amd" : "nvidia";
    if (card.vendor.empty()) continue;
    size_t holder = i;
    while (holder > 0 && objects[holder].get("cpuset").empty()) holder = objects[holder].parent;
    card.near_cpus = cpus_in_set(objects[holder].get("cpuset"));
    std::ranges::move(devices_of(std::move(card), parts[i], catalogue),
                      std::back_inserter(topology.devices));
  }
  if (topology.lists_devices) topology.layout.facts.infiniband_rails = rails;
}

}  // namespace

Result<HwlocTopology> read_hwloc_xml(std::string_view text, const std::string& file,
                                     const GpuCatalogue& catalogue) {
  constexpr const char* kRemedy = "Save one with: lstopo-no-graphics --of xml > node.xml";
  HwlocTree tree;
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  XML_SetUserData(parser.get(), &tree);
  XML_SetElementHandler(parser.get(), on_start, on_end);
  if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), 1) != XML_STATUS_OK) {
    return at(fmt::format("{}:{}", file, XML_GetCurrentLineNumber(parser.get())),
              bad_input(fmt::format("this is not XML: {}",
                                    XML_ErrorString(XML_GetErrorCode(parser.get()))),
                        kRemedy));
  }
  HwlocTopology topology;
  topology.layout = layout_in(tree.objects, topology.host);
  if (topology.layout.cpus == 0) return at(file, bad_input("it shows no processors", kRemedy));
  add_pci_devices(tree.objects, catalogue, topology);
  return topology;
}

}  // namespace hetq
