#include "site/host_layout.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "model/identify.hpp"

namespace hetq {
namespace {

std::string amd_uarch(int64_t family, int64_t model) {
  if (family == 0x17) return model < 0x30 ? "zen" : "zen2";
  const bool is_zen4 = (model >= 0x10 && model < 0x20) || model >= 0x60;
  if (family == 0x19) return is_zen4 ? "zen4" : "zen3";
  return family == 0x1a ? "zen5" : "";
}

std::string intel_uarch(int64_t model, int64_t stepping) {
  switch (model) {
    case 45: return "sandybridge";
    case 62: return "ivybridge";
    case 63: return "haswell";
    case 79:
    case 86: return "broadwell";
    case 85: return stepping < 5 ? "skylake_avx512" : "cascadelake";
    case 106:
    case 108: return "icelake";
    case 143: return "sapphirerapids";
    case 207: return "emeraldrapids";
    case 173:
    case 174: return "graniterapids";
    default: return "";
  }
}

std::string arm_uarch(const CpuId& id) {
  const std::map<std::string_view, const char*> parts = {
      {"0xd0c", "neoverse-n1"}, {"0xd40", "neoverse-v1"}, {"0xd49", "neoverse-n2"},
      {"0xd4f", "neoverse-v2"}, {"0xd84", "neoverse-v3"}, {"0xd85", "cortex-x925"},
      {"0xd87", "cortex-a725"}};
  if (parts.contains(id.part)) return parts.at(id.part);
  const std::string name = lower(id.name);
  return name.starts_with("neoverse") || name.starts_with("cortex") ? name : "";
}

std::string plain_name(std::string_view name) {
  Strings words;
  for (const std::string_view word : split(cut(name, '@').first, ' ')) {
    const std::string_view bare = cut(word, '(').first;
    const bool filler =
        bare == "CPU" || bare == "Processor" || bare == "Accelerator" || bare.ends_with("-Core");
    if (!bare.empty() && !filler) words.emplace_back(bare);
  }
  return join(words, " ");
}

/// "64 MiB (2 instances)", or "32K" from lscpu before 2.34, which gives the size of one.
std::optional<Bytes> cache_size(std::string_view text) {
  const auto [number, rest] = cut(text, ' ');
  const size_t power =
      rest.empty() ? std::string_view::npos : std::string_view("BKMG").find(rest[0]);
  const auto size = to_number(number);
  if (!size || power == std::string_view::npos || *size > 1e6) return std::nullopt;
  return Bytes(std::llround(*size * std::pow(1024.0, power)));
}

}  // namespace

HostFacts facts_of(const CpuId& id) {
  const auto number = [](std::string_view text) { return to_integer(text).value_or(0); };
  HostFacts facts{.cpu = plain_name(id.name), .uarch = arm_uarch(id)};
  if (id.vendor == "AuthenticAMD") facts.uarch = amd_uarch(number(id.family), number(id.model));
  if (id.vendor == "GenuineIntel" && number(id.family) == 6)
    facts.uarch = intel_uarch(number(id.model), number(id.stepping));
  facts.ghz = to_number(cut(trim(cut(id.name, '@').second), 'G').first);
  return facts;
}

std::string cache_words(int level, Bytes size) {
  constexpr double kKib = 1024;
  const double kib = static_cast<double>(size.count()) / kKib;
  return fmt::format("L{} {:.4g} {}", level, kib < kKib ? kib : kib / kKib,
                     kib < kKib ? "KiB" : "MiB");
}

HostLayout read_lscpu(std::string_view summary, std::string_view table) {
  const auto said = [&](std::string_view key) { return property(summary, key, ':'); };
  HostLayout layout{facts_of({said("Model name"), said("Vendor ID"), said("CPU family"),
                              said("Model"), said("Stepping")})};
  HostFacts& facts = layout.facts;
  facts.arch = canonical_arch(said("Architecture"));
  // On x86 the kernel's delay loop runs at twice the base clock. Arm's tells nothing.
  const bool is_x86 = facts.arch == "x86_64";
  const auto mhz = to_number(said(is_x86 ? "BogoMIPS" : "CPU max MHz"));
  if (!facts.ghz && mhz) facts.ghz = std::round(*mhz / (is_x86 ? 2 : 1) / 50) / 20;
  for (const auto& [level, name] : {std::pair(1, "L1d"), {2, "L2"}, {3, "L3"}}) {
    const std::string_view text =
        said(name).empty() ? said(fmt::format("{} cache", name)) : said(name);
    if (const auto size = cache_size(text)) facts.caches.push_back(cache_words(level, *size));
  }
  for (const std::string_view line : split(summary, '\n')) {
    const auto [key, cpus] = cut(trim(line), ':');
    if (key.starts_with("NUMA node") && key.ends_with("CPU(s)") && !trim(cpus).empty())
      facts.numa.emplace_back(trim(cpus));
  }
  if (is_x86 && !said("Flags").empty()) {
    const auto flags = split(said("Flags"), ' ');
    facts.confidential = std::ranges::any_of(flags, [](std::string_view flag) {
      return flag.starts_with("sev") || flag.starts_with("tdx") || flag == "sgx";
    });
  }
  std::map<int64_t, std::vector<int>> sockets;
  std::set<std::string_view> cores;
  for (const std::string_view line : split(table, '\n')) {
    const auto [cpu, place] = cut(trim(line), ',');
    if (!to_integer(cpu)) continue;
    sockets[to_integer(cut(place, ',').second).value_or(0)].push_back(
        static_cast<int>(*to_integer(cpu)));
    cores.insert(place);
    ++layout.cpus;
  }
  layout.cores = static_cast<int>(cores.size());
  for (auto& entry : sockets) layout.sockets.push_back(std::move(entry.second));
  return layout;
}

}  // namespace hetq
