// Feeds the reader of binaries any file, and the readers of GPU code any section.
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdlib>

#include "site/binary_file.hpp"
#include "sys/file.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace hetq;
  const std::string_view input(data, size);
  const Fd file(memfd_create("input", 0));
  write_all(file.get(), input);
  const Result<Binary> binary = read_binary(fmt::format("/proc/self/fd/{}", file.get()));
  if (!binary && binary.error().remedy.empty()) std::abort();
  if (binary) needs_of(*binary, true);
  const SectionBytes section{size, [&](uint64_t offset, size_t length) -> Result<std::string> {
                               if (offset > size || length > size - offset) std::abort();
                               return std::string(input.substr(offset, length));
                             }};
  GpuCode code;
  if (add_cuda_code(section, code) || add_hip_code(section, code))
    static_cast<void>(code.targets());
  return 0;
}
