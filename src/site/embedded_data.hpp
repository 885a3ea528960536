// The files under data/, compiled into the executable.
#pragma once

#include <span>
#include <string_view>

namespace hetq {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// From catalogue_compiler/. The others are text, from cmake/embed.cmake.
std::string_view embedded_catalogue_image();
std::span<const EmbeddedFile> embedded_workload_files();
/// Only hetq-serve has these.
std::span<const EmbeddedFile> embedded_web_files();

}  // namespace hetq
