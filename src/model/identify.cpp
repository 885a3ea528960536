#include "model/identify.hpp"

#include <array>
#include <cmath>

namespace hetq {
namespace {

constexpr auto kMicroarchitectures = std::to_array<std::string_view>(
    {"zen", "sandybridge", "ivybridge", "haswell", "broadwell", "skylake", "cascadelake", "icelake",
     "sapphirerapids", "emeraldrapids", "graniterapids", "neoverse"});

/// AMD numbers an EPYC's generation in the last digit of the model.
std::string uarch_of_cpu(std::string_view cpu) {
  const Strings tokens = name_tokens(cpu);
  const auto brand = std::ranges::find(tokens, "epyc");
  if (tokens.end() - brand < 2 || brand[1].size() != 4 || !is_digit(brand[1][0])) return "";
  const char generation = brand[1][3];
  if (generation == '1') return "zen";
  return generation >= '2' && generation <= '5' ? std::string("zen") + generation : "";
}

std::string uarch_in(const Strings& tokens, std::string_view tag) {
  const std::string compact = join(tokens, "");
  if (compact == "rome") return "zen2";
  if (compact == "milan") return "zen3";
  if (compact == "genoa") return "zen4";
  if (compact == "turin") return "zen5";
  if (tokens.size() == 2 && tokens[0] == "znver") return "zen" + tokens[1];
  for (const std::string_view known : kMicroarchitectures) {
    if (known == "zen" ? tokens[0] == known : compact.starts_with(known)) return lower(tag);
  }
  return "";
}

class ModelPool {
 public:
  /// Two different models never share a name: users and the matcher tell them apart by it.
  std::shared_ptr<const GpuModel> intern(GpuModel model) {
    std::string facts = model.name;
    for (const GpuSpec& spec : model.variants) {
      facts += join({spec.id, spec.vendor, spec.generation, spec.target, spec.link,
                     std::to_string(spec.vram_gb.value_or(0))},
                    "|");
    }
    auto& shared = by_facts_[facts];
    if (shared) return shared;
    if (const int uses = ++name_uses_[model.name]; uses > 1) {
      const std::string link = link_words(model.shared(&GpuSpec::link));
      const bool link_tells = !link.empty() && ++name_uses_[model.name + " (" + link + ")"] == 1;
      model.name += " (" + (link_tells ? link : std::to_string(uses)) + ")";
    }
    shared = std::make_shared<const GpuModel>(std::move(model));
    return shared;
  }

 private:
  std::map<std::string, std::shared_ptr<const GpuModel>> by_facts_;
  std::map<std::string, int> name_uses_;
};

void identify(Hardware& hardware, const GpuCatalogue& catalogue, ModelPool& models) {
  for (const std::string& tag : hardware.tags) fill_in(hardware.host, host_facts_in(tag));
  for (GpuSet& set : hardware.gpus) {
    set.model = models.intern(set.model ? *set.model : model_shown(set, hardware, catalogue));
    fill_in(hardware.host, {.arch = set.model->shared(&GpuSpec::host_arch)});
  }
  fill_in(hardware.host, {.arch = canonical_arch(hardware.reported_arch),
                          .uarch = uarch_of_cpu(hardware.host.cpu)});
}

}  // namespace

Strings tags_about_gpus(const Hardware& hardware) {
  const double host_gb = hardware.memory.in_gib();
  Strings tags = hardware.tags;
  std::erase_if(tags, [&](const std::string& tag) {
    const auto size = bare_size_gb(tag);
    return size && std::abs(*size - host_gb) < 0.15 * *size;
  });
  return tags;
}

GpuModel model_shown(const GpuSet& set, const Hardware& hardware, const GpuCatalogue& catalogue) {
  return catalogue.identify(set.type, tags_about_gpus(hardware), hardware.gpus.size() == 1);
}

bool may_be_same(const GpuModel& a, const GpuModel& b) {
  return std::ranges::any_of(a.variants, [&](const GpuSpec& one) {
    return std::ranges::any_of(b.variants, [&](const GpuSpec& other) {
      return one.id == other.id || one.like == other.id || other.like == one.id;
    });
  });
}

std::string canonical_arch(std::string_view name) {
  const std::string word = join(name_tokens(name), "");
  if (word == "x8664" || word == "amd64" || word == "x86") return "x86_64";
  if (word == "aarch64" || word == "arm64" || word == "arm") return "aarch64";
  return word == "ppc64le" ? word : "";
}

HostFacts host_facts_in(std::string_view tag) {
  // Sites prefix facts with a label, as in CPU_GEN:MILAN or ARCH:aarch64.
  tag.remove_prefix(tag.rfind(':') + 1);
  const Strings tokens = name_tokens(tag);
  HostFacts facts;
  if (tokens.empty()) return facts;
  const std::string word = lower(tag);
  facts.arch = canonical_arch(word);
  facts.uarch = uarch_in(tokens, word);
  if (contains(tokens, "epyc") || contains(tokens, "xeon")) facts.cpu = word;
  if (word.ends_with("ghz")) facts.ghz = to_number(word.substr(0, word.size() - 3));
  if (word == "ib" || word == "infiniband" || word == "edr" || word == "hdr" || word == "ndr") {
    facts.infiniband_rails = 1;
  }
  return facts;
}

void fill_in(HostFacts& facts, const HostFacts& more) {
  if (facts.arch.empty()) facts.arch = more.arch;
  if (facts.cpu.empty()) facts.cpu = more.cpu;
  if (facts.uarch.empty()) facts.uarch = more.uarch;
  if (!facts.ghz) facts.ghz = more.ghz;
  if (!facts.infiniband_rails) facts.infiniband_rails = more.infiniband_rails;
  if (!facts.confidential) facts.confidential = more.confidential;
  if (facts.numa.empty()) facts.numa = more.numa;
  if (facts.caches.empty()) facts.caches = more.caches;
}

void identify_hardware(Cluster& cluster) {
  ModelPool models;
  change_hardware(cluster,
                  [&](Hardware& hardware) { identify(hardware, *cluster.catalogue, models); });
}

}  // namespace hetq
