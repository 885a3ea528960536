#include "model/kernels.hpp"

#include <array>
#include <cmath>

namespace hetq {
namespace {

struct CudaTarget {
  bool is_ptx = false;
  int64_t capability = 0;  ///< 90 for 9.0.
  char suffix = 0;
};

std::optional<CudaTarget> read_cuda_target(std::string_view target) {
  auto [kind, number] = cut(target, '_');
  const char suffix = number.ends_with('a') || number.ends_with('f') ? number.back() : '\0';
  if (suffix != 0) number.remove_suffix(1);
  const auto capability = to_integer(number);
  if ((kind != "sm" && kind != "compute") || !capability) return std::nullopt;
  return CudaTarget{kind == "compute", *capability, suffix};
}

bool cuda_runs(const CudaTarget& code, double cc) {
  const int64_t has = std::llround(cc * 10);
  if (code.suffix == 'a') return has == code.capability;
  const bool any_later_major = code.is_ptx && code.suffix == 0;
  return has >= code.capability && (any_later_major || has / 10 == code.capability / 10);
}

constexpr auto kGenericTargets = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"},
    {"gfx9-4-generic", "gfx942 gfx950"},
    {"gfx10-1-generic", "gfx1010 gfx1011 gfx1012 gfx1013"},
    {"gfx10-3-generic", "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"},
    {"gfx11-generic", "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153"},
    {"gfx12-generic", "gfx1200 gfx1201"},
});

bool amd_may_run(std::string_view code, const std::string& processor) {
  if (processor.empty() || code == "amdgcnspirv") return true;
  if (!code.ends_with("generic")) return code == processor;
  const auto* generic =
      std::ranges::find(kGenericTargets, code, [](auto& row) { return row.first; });
  return generic == kGenericTargets.end() || contains(split(generic->second, ' '), processor);
}

}  // namespace

bool is_kernel_target(std::string_view target) {
  const auto plain = [](char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || c == '-'; };
  return read_cuda_target(target) || target == "amdgcnspirv" ||
         (target.starts_with("gfx") && target.size() > 3 && std::ranges::all_of(target, plain));
}

std::string without_features(std::string_view target) {
  return std::string(cut(target, ':').first);
}

bool may_run(const Strings& targets, const GpuSpec& gpu) {
  return gpu.vendor.empty() || std::ranges::any_of(targets, [&](const std::string& target) {
           if (const auto cuda = read_cuda_target(target))
             return gpu.vendor == "nvidia" && (!gpu.cc || cuda_runs(*cuda, *gpu.cc));
           return gpu.vendor == "amd" && amd_may_run(without_features(target), gpu.target);
         });
}

}  // namespace hetq
