// The GPU catalogue as TOML: the built-in files, and [[gpu]] entries in a site file.
#pragma once

#include <span>

#include "model/catalogue.hpp"
#include "model/error.hpp"

namespace hetq {

class TomlTable;

/// For the text of a file in data/gpus.
Status add_catalogue_file(std::string_view text, const std::string& file, GpuCatalogue& catalogue);

/// Adds the [[gpu]] entries of `file`. An entry whose id exists changes only the keys it gives.
Status add_catalogue_entries(TomlTable& file, GpuCatalogue& catalogue);

const Strings& link_names();

/// The facts that an entry starts from: its own earlier ones, or those of the one it is `like`.
GpuSpec starting_point(const std::string& id, const std::string& like,
                       const GpuCatalogue& catalogue);

/// A key that holds a number.
using Figure = std::pair<std::string_view, std::optional<double> GpuSpec::*>;
std::span<const Figure> catalogue_figures();

}  // namespace hetq
