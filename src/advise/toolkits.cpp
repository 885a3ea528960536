#include "advise/toolkits.hpp"

#include <fmt/format.h>

#include <array>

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

using Steps = std::initializer_list<std::pair<int, int>>;

int value_from(int key, Steps steps) {
  int value = 0;
  for (const auto& [from, then] : steps) value = key >= from ? then : value;
  return value;
}

std::string_view toolkit_of(std::string_view backend) {
  const auto found = std::ranges::find(backends(), backend, &Backend::name);
  return found != backends().end() ? found->toolkit : "";
}

}  // namespace

Backends backends() {
  static constexpr auto kBackends = std::to_array<Backend>({{"cuda", "nvidia", "CUDA", "nvcc"},
                                                            {"hip", "amd", "ROCm", "hipcc"},
                                                            {"sycl", "intel", "oneAPI", "icpx"}});
  return kBackends;
}

Releases releases_for(const Strings& targets) {
  Releases all;
  for (const Support& support : kSupport) {
    if (contains(targets, support.target))
      all = {std::max(all.first, support.first), std::min(all.dropped, support.dropped)};
  }
  return all;
}

std::string Releases::words(std::string_view backend) const {
  constexpr int kNewestCuda = 13;
  if (first == 0) return "";
  const std::string from = fmt::format("{} {}.{}", toolkit_of(backend), first / 100, first % 100);
  Strings drivers;
  const int last = std::min(kNewestCuda, dropped / 100 - 1);
  for (int major = std::max(11, first / 100); backend == "cuda" && major <= last; ++major)
    drivers.push_back(fmt::format("{} for {}.x", driver_for_cuda(major * 100), major));
  return (dropped == INT_MAX ? from + " or later" : fmt::format("{} to {}.x", from, last)) +
         (drivers.empty() ? "" : ", with at least driver " + in_words(drivers));
}

int driver_for_cuda(int release) {
  return value_from(release, {{1100, 450}, {1200, 525}, {1300, 580}});
}

int driver_for_ptx(int version) {
  return value_from(
      version, {{700, 450}, {701, 455}, {702, 460}, {703, 465}, {704, 470}, {705, 495}, {706, 510},
                {707, 515}, {708, 520}, {800, 525}, {801, 530}, {802, 535}, {803, 545}, {804, 550},
                {805, 555}, {806, 565}, {807, 570}, {808, 575}, {900, 580}, {901, 590}});
}

bool driver_is_older(std::string_view driver, int branch) {
  return to_integer(cut(driver, '.').first).value_or(branch) < branch;
}

std::optional<int> release_number(std::string_view version) {
  const auto [first, rest] = cut(version, '.');
  const auto major = to_integer(first);
  const auto minor = rest.empty() ? 0 : to_integer(cut(rest, '.').first);
  if (!(major >= 0 && major < 10'000 && minor >= 0 && minor < 100)) return std::nullopt;
  return static_cast<int>(*major * 100 + *minor);
}

std::string backend_of(const GpuModel& model) {
  const auto found =
      std::ranges::find(backends(), model.shared(&GpuSpec::vendor), &Backend::vendor);
  return std::string(found != backends().end() ? found->name : "");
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
  const std::string_view toolkit = toolkit_of(backend);
  if (*release >= support->dropped)
    return fmt::format("{} {} has dropped {}", toolkit, compiler.version, target);
  if (*release >= support->first) return "";
  return fmt::format("{} needs {} {}.{}, and this is {}", target, toolkit, support->first / 100,
                     support->first % 100, compiler.version);
}

}  // namespace hetq
