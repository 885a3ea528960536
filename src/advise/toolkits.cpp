#include "advise/toolkits.hpp"

#include <fmt/format.h>

#include <array>
#include <climits>

namespace hetq {
namespace {

struct Support {
  std::string_view target;
  int first = 0;
  int dropped = INT_MAX;  ///< The first release without it.
};

/// ROCm goes on compiling for cards that it no longer supports, so none counts as dropped.
constexpr auto kSupport = std::to_array<Support>(
    {{"sm_30", 402, 1100}, {"sm_35", 500, 1200}, {"sm_37", 605, 1200}, {"sm_50", 600, 1300},
     {"sm_52", 605, 1300}, {"sm_60", 800, 1300}, {"sm_61", 800, 1300}, {"sm_70", 900, 1300},
     {"sm_75", 1000},      {"sm_80", 1100},      {"sm_86", 1101},      {"sm_89", 1108},
     {"sm_90", 1108},      {"sm_100", 1208},     {"sm_103", 1209},     {"sm_120", 1208},
     {"sm_121", 1209},     {"gfx908", 300},      {"gfx90a", 403},      {"gfx942", 507},
     {"gfx950", 604},      {"gfx1030", 400},     {"gfx1100", 503},     {"gfx1200", 602},
     {"gfx1201", 602}});

}  // namespace

std::optional<int> release_number(std::string_view version) {
  const auto [first, rest] = cut(version, '.');
  const auto major = to_integer(first);
  const auto minor = rest.empty() ? 0 : to_integer(cut(rest, '.').first);
  if (!(major >= 0 && major < 10'000 && minor >= 0 && minor < 100)) return std::nullopt;
  return static_cast<int>(*major * 100 + *minor);
}

std::string backend_of(const GpuModel& model) {
  const std::string vendor = model.shared(&GpuSpec::vendor);
  if (vendor == "nvidia") return "cuda";
  if (vendor == "amd") return "hip";
  return vendor == "intel" ? "sycl" : "";
}

std::string why_cannot_target(const Compiler& compiler, const GpuModel& model,
                              std::string_view host_arch) {
  const std::string backend = backend_of(model);
  if (!backend.empty() && backend != compiler.backend)
    return fmt::format("{} is for {}", compiler.name, upper(compiler.backend));
  if (!compiler.arch.empty() && !host_arch.empty() && compiler.arch != host_arch)
    return fmt::format("{} {} is for {} hosts", compiler.name, compiler.version, compiler.arch);
  const std::string target = model.shared(&GpuSpec::target);
  const auto* support = std::ranges::find(kSupport, target, &Support::target);
  const auto release = release_number(compiler.version);
  if (support == kSupport.end() || !release) return "";
  const std::string_view toolkit = backend == "cuda" ? "CUDA" : "ROCm";
  if (*release >= support->dropped)
    return fmt::format("{} {} has dropped {}", toolkit, compiler.version, target);
  if (*release >= support->first) return "";
  return fmt::format("{} needs {} {}.{}, and this is {}", target, toolkit, support->first / 100,
                     support->first % 100, compiler.version);
}

}  // namespace hetq
