// slurm.conf and the files that go with it, with Include files, DEFAULT lines and continuations.
#pragma once

#include "model/cluster.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {

/// The cluster as configured, with no jobs. Its hardware is not identified yet.
Result<Cluster> read_slurm_conf(const std::string& path, const FileReader& read_file);

struct ConfLine {
  std::string place;
  SlurmSettings settings;

  [[nodiscard]] std::string_view get(std::string_view key) const {
    return setting_of(settings, key);
  }
};

/// The lines of a file such as gres.conf or topology.conf, and of those that it includes.
Result<std::vector<ConfLine>> read_conf_lines(const std::string& path, const FileReader& read_file);

/// One line's keys and values.
Result<SlurmSettings> parse_settings(std::string_view line);

}  // namespace hetq
