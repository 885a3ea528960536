#include "advise/gpu_code.hpp"

#include <fmt/format.h>
#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "model/kernels.hpp"

namespace hetq {
namespace {

constexpr size_t kMostTargets = 256;
constexpr size_t kMostUnits = 4096;
/// Code that is larger than this has kernels, and a bundle's list of targets is shorter.
constexpr size_t kMostUnpacked = size_t{64} << 10;

enum class Packing { kNone, kZlib, kZstd, kLz4 };

Failure corrupt(std::string_view what, uint64_t offset) {
  return bad_input(
      fmt::format("its GPU code is corrupt: {}, at byte {} of the section", what, offset),
      "Build or copy it again.");
}

/// Little-endian, and zero past the end.
uint64_t number_at(std::string_view bytes, size_t offset, size_t width) {
  uint64_t value = 0;
  for (size_t i = 0; i < width && offset + i < bytes.size(); ++i)
    value |= uint64_t{static_cast<unsigned char>(bytes[offset + i])} << (8 * i);
  return value;
}

Result<std::string> read_up_to(const SectionBytes& section, uint64_t offset, uint64_t length) {
  return section.read(offset, static_cast<size_t>(std::min(length, section.size - offset)));
}

/// As much of the start as `packed` gives, up to kMostUnpacked; empty where it is corrupt.
std::string unpack_start(std::string packed, Packing packing) {
  if (packing == Packing::kNone) return packed;
  std::string plain(kMostUnpacked, '\0');
  size_t size = 0;
  if (packing == Packing::kZstd) {
    const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                       ZSTD_freeDCtx);
    ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, 31);
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    ZSTD_outBuffer out{plain.data(), plain.size(), 0};
    size = ZSTD_isError(ZSTD_decompressStream(context.get(), &out, &in)) != 0 ? 0 : out.pos;
  } else if (packing == Packing::kZlib) {
    uLongf length = plain.size();
    const int status = uncompress(reinterpret_cast<Bytef*>(plain.data()), &length,
                                  reinterpret_cast<Bytef*>(packed.data()), packed.size());
    size = status == Z_OK || status == Z_BUF_ERROR ? length : 0;
  } else {
    size = static_cast<size_t>(std::max(
        0, LZ4_decompress_safe(packed.data(), plain.data(), static_cast<int>(packed.size()),
                               static_cast<int>(plain.size()))));
  }
  plain.resize(size);
  return plain;
}

Status add_unit(Strings targets, uint64_t offset, GpuCode& code) {
  if (!targets.empty()) code.units.insert(std::move(targets));
  if (code.units.size() > kMostUnits) return corrupt("too many sets of targets", offset);
  return {};
}

/// One cubin, or one piece of PTX or link-time IR.
struct FatEntry {
  static constexpr size_t kLeastHeader = 64;
  enum Kind { kPtx = 1, kCubin = 2, kLinkTimeIr = 8 };

  std::string header;
  uint64_t offset = 0;

  [[nodiscard]] uint64_t kind() const { return number_at(header, 0, 2); }
  [[nodiscard]] uint64_t header_size() const { return number_at(header, 4, 4); }
  [[nodiscard]] uint64_t payload_size() const { return number_at(header, 8, 8); }
  [[nodiscard]] bool has(uint64_t flag) const { return (number_at(header, 40, 8) & flag) != 0; }
  [[nodiscard]] int version() const {
    return static_cast<int>(number_at(header, 26, 2) * 100 + number_at(header, 24, 2));
  }
  [[nodiscard]] std::string target() const {
    const char* family = has(0x200000) ? "f" : "";
    return fmt::format("{}_{}{}", kind() == kCubin ? "sm" : "compute", number_at(header, 28, 4),
                       has(0x100000) ? "a" : family);
  }
};

/// Linking adds a cubin with no code for the linker's own default target. It says nothing about
/// where the program runs. What cannot be looked into counts as holding kernels.
Result<bool> holds_kernels(const SectionBytes& section, const FatEntry& entry) {
  Packing packing = entry.has(0x2000) ? Packing::kLz4 : Packing::kNone;
  if (entry.has(0x8000)) packing = Packing::kZstd;
  const bool packed = packing != Packing::kNone;
  const uint64_t size = packed ? number_at(entry.header, 16, 4) : entry.payload_size();
  if (entry.kind() == FatEntry::kLinkTimeIr || size > entry.payload_size() ||
      std::max(size, number_at(entry.header, 56, 8)) >= kMostUnpacked)
    return true;
  const std::string code = unpack_start(
      HETQ_TRY(read_up_to(section, entry.offset + entry.header_size(), size)), packing);
  if (entry.kind() == FatEntry::kCubin)
    return !code.starts_with("\177ELF") || code.contains(".text.");
  return !code.contains(".version") || code.contains(".entry") || code.contains(".func");
}

Status add_container(const SectionBytes& section, uint64_t offset, uint64_t end, GpuCode& code) {
  std::optional<FatEntry> first;
  Strings targets;
  int newest_ptx = 0;
  while (offset < end) {
    FatEntry entry{HETQ_TRY(read_up_to(section, offset, FatEntry::kLeastHeader)), offset};
    if (entry.header_size() < FatEntry::kLeastHeader || entry.header_size() > end - offset ||
        entry.payload_size() > end - offset - entry.header_size() || targets.size() > kMostTargets)
      return corrupt("an entry does not fit its container", offset);
    offset += entry.header_size() + entry.payload_size();
    if (entry.kind() == FatEntry::kPtx) newest_ptx = std::max(newest_ptx, entry.version());
    if (entry.kind() > FatEntry::kCubin && entry.kind() != FatEntry::kLinkTimeIr) continue;
    add_unique(targets, entry.target());
    if (!first) first = std::move(entry);
  }
  // A container's entries are one source file, compiled for each target.
  if (!first || code.units.contains(targets) || !HETQ_TRY(holds_kernels(section, *first)))
    return {};
  code.newest_ptx = std::max(code.newest_ptx, newest_ptx);
  return add_unit(std::move(targets), first->offset, code);
}

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kPackedBundleMagic = "CCOB";

struct Bundle {
  Strings targets;
  uint64_t size = 0;
};

/// Nothing where `bytes` end before its list of entries does.
std::optional<Bundle> read_bundle_list(std::string_view bytes) {
  constexpr size_t kBeforeId = 24;
  const uint64_t count = number_at(bytes, kBundleMagic.size(), 8);
  size_t at = kBundleMagic.size() + 8;
  if (!bytes.starts_with(kBundleMagic) || bytes.size() < at || count > kMostTargets)
    return std::nullopt;
  Bundle bundle;
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t length = number_at(bytes, at + 16, 8);
    if (bytes.size() - at < kBeforeId || length > bytes.size() - at - kBeforeId)
      return std::nullopt;
    const std::string_view id = bytes.substr(at + kBeforeId, length);
    const uint64_t size = std::min(number_at(bytes, at + 8, 8), UINT64_MAX / 2);
    bundle.size = std::max(bundle.size, std::min(number_at(bytes, at, 8), UINT64_MAX / 2) + size);
    at += kBeforeId + length;
    if (id.starts_with("host")) continue;
    // The triple has three parts or four, and the target may have dashes of its own.
    const size_t start = std::min(id.find("-gfx"), id.find("-amdgcnspirv"));
    const std::string_view target = start == std::string_view::npos ? "" : id.substr(start + 1);
    if (is_kernel_target(without_features(target)) && printable(target) == target)
      add_unique(bundle.targets, std::string(target));
  }
  bundle.size = std::max<uint64_t>(bundle.size, at);
  return bundle;
}

Result<Bundle> read_packed_bundle(const SectionBytes& section, uint64_t offset,
                                  std::string_view header) {
  // A block of zstd gives nothing until all its 128 KiB are there.
  constexpr uint64_t kMostPacked = 4 * kMostUnpacked;
  const uint64_t version = number_at(header, 4, 2);
  const uint64_t method = number_at(header, 6, 2);
  if (version < 1 || version > 3 || method > 1)
    return corrupt("an unknown kind of compressed bundle", offset);
  const uint64_t header_size = std::array<uint64_t, 3>{20, 24, 32}.at(version - 1);
  // The first version does not say where it ends.
  const uint64_t size =
      version == 1 ? section.size - offset : number_at(header, 8, version == 2 ? 4 : 8);
  if (size < header_size || size > section.size - offset)
    return corrupt("a bundle does not fit", offset);
  auto bundle =
      read_bundle_list(unpack_start(HETQ_TRY(read_up_to(section, offset + header_size,
                                                        std::min(size - header_size, kMostPacked))),
                                    method == 0 ? Packing::kZlib : Packing::kZstd));
  if (!bundle) return corrupt("a bundle cannot be decompressed", offset);
  bundle->size = version == 1 ? header_size : size;
  return std::move(*bundle);
}

/// Where the next bundle starts; the section's size if none does.
Result<uint64_t> next_bundle(const SectionBytes& section, uint64_t offset) {
  constexpr size_t kChunk = 8192;
  const std::string first_version = std::string(kPackedBundleMagic) + std::string("\1\0", 2);
  for (bool padding = true; offset < section.size; offset += kChunk) {
    const std::string bytes = HETQ_TRY(read_up_to(section, offset, kChunk + kBundleMagic.size()));
    size_t found = std::min(bytes.find(kBundleMagic), bytes.find(first_version));
    // Four letters alone also occur within compressed data.
    const size_t after_zeros = bytes.find_first_not_of('\0');
    if (padding && after_zeros < kChunk && bytes.compare(after_zeros, 4, kPackedBundleMagic) == 0)
      found = after_zeros;
    padding &= after_zeros >= kChunk;
    if (found < kChunk) return offset + found;
  }
  return section.size;
}

}  // namespace

Strings GpuCode::targets() const {
  std::set<std::tuple<bool, bool, size_t, std::string>> ordered;
  for (const Strings& unit : units) {
    for (const std::string& target : unit) {
      const auto digits = static_cast<size_t>(std::ranges::count_if(target, is_digit));
      const bool cuda = target.contains("_");
      ordered.emplace(!cuda, target.starts_with("compute"),
                      cuda ? digits : without_features(target).size(), target);
    }
  }
  Strings all;
  for (const auto& each : ordered) all.push_back(std::get<3>(each));
  return all;
}

Status add_cuda_code(const SectionBytes& section, GpuCode& code) {
  constexpr uint64_t kMagic = 0xBA55ED50;
  constexpr size_t kHeader = 16;
  constexpr size_t kPadding = 4096;
  for (uint64_t offset = 0; offset < section.size;) {
    const std::string header = HETQ_TRY(read_up_to(section, offset, kHeader));
    if (header.starts_with('\0')) {
      const std::string padding = HETQ_TRY(read_up_to(section, offset, kPadding));
      offset += std::min(padding.find_first_not_of('\0'), padding.size());
      continue;
    }
    const uint64_t header_size = number_at(header, 6, 2);
    const uint64_t size = number_at(header, 8, 8);
    if (number_at(header, 0, 4) != kMagic || header_size < kHeader)
      return corrupt("there is no fat binary", offset);
    if (header_size > section.size - offset || size > section.size - offset - header_size)
      return corrupt("a fat binary does not fit", offset);
    HETQ_TRY(add_container(section, offset + header_size, offset + header_size + size, code));
    offset += header_size + size;
  }
  return {};
}

Status add_hip_code(const SectionBytes& section, GpuCode& code) {
  uint64_t offset = HETQ_TRY(next_bundle(section, 0));
  if (offset == section.size && section.size > 0) return corrupt("there is no bundle", 0);
  while (offset < section.size) {
    const std::string start = HETQ_TRY(read_up_to(section, offset, kMostUnpacked / 4));
    std::optional<Bundle> bundle = read_bundle_list(start);
    if (start.starts_with(kPackedBundleMagic))
      bundle = HETQ_TRY(read_packed_bundle(section, offset, start));
    if (!bundle || bundle->size > section.size - offset)
      return corrupt("a bundle does not fit", offset);
    HETQ_TRY(add_unit(std::move(bundle->targets), offset, code));
    offset = HETQ_TRY(next_bundle(section, offset + bundle->size));
  }
  return {};
}

}  // namespace hetq
