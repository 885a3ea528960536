// Writes a site file.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// Text that parse_site() reads back as `site`, whose GPU sets must all have models. `heading`
/// stands at the top, as comments.
Result<std::string> site_text(const Cluster& site, const Strings& heading);

/// The comments at the top of a site file, without their marks.
Strings heading_of(std::string_view text);

/// "/dev/nvidia[0-3]" for a run of files, as far as their order allows.
Strings fold_files(const Strings& files);

}  // namespace hetq
