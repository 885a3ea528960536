// The hardware in a site file's [[node]] entry. Private to site/.
#pragma once

#include "model/cluster.hpp"
#include "site/toml_table.hpp"

namespace hetq {

/// Every GPU set has a model. `site` supplies the catalogue and the pools.
Result<Hardware> read_hardware_entry(TomlTable& entry, const Cluster& site);

/// As Slurm spells it, but spaces, fractions and GiB are allowed: "1.5 TB".
Result<Bytes> parse_site_memory(const std::string& text);
Result<std::string> parse_arch(const std::string& text);

}  // namespace hetq
