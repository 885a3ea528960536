// Read-only targets: a site file, a slurm.conf, or a snapshot folder.
#pragma once

#include <memory>

#include "engine/engine.hpp"

namespace hetq {

/// `site_path` names a site file that adds facts, or is empty.
std::unique_ptr<Engine> open_files(std::string path, std::string site_path);

/// The cluster of such a target. `text` is the content of `path`, unless that is a folder.
Result<Cluster> read_described_cluster(const std::string& path, const std::string& text);

}  // namespace hetq
