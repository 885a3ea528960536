// The files under data/, compiled into the executable by cmake/embed.cmake.
#pragma once

#include <span>
#include <string_view>

namespace hetq {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

std::span<const EmbeddedFile> embedded_gpu_files();
std::span<const EmbeddedFile> embedded_workload_files();
/// Only hetq-serve has these.
std::span<const EmbeddedFile> embedded_web_files();

}  // namespace hetq
