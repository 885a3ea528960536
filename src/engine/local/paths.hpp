// Where the one-machine engine keeps its files.
#pragma once

#include <string>

namespace hetq {

struct LocalPaths {
  std::string folder;

  /// Under HETQ_HOME if that is set; else the machine's own where a daemon has ever served all its
  /// users; else the user's. Home folders are often shared, so each host has its own.
  static LocalPaths for_this_host();
  /// For a daemon that serves all users.
  static LocalPaths for_everyone();

  /// Whether it is root's, and open to all users.
  [[nodiscard]] bool is_shared() const;

  [[nodiscard]] std::string socket() const { return folder + "/socket"; }
  [[nodiscard]] std::string lock() const { return folder + "/lock"; }
  [[nodiscard]] std::string log() const { return folder + "/daemon.log"; }
  [[nodiscard]] std::string database() const { return folder + "/jobs.db"; }
  /// Holds a folder for each keeper.
  [[nodiscard]] std::string keepers() const { return folder + "/keepers"; }
  [[nodiscard]] std::string keeper(const std::string& name) const { return keepers() + "/" + name; }
};

/// The files in a keeper's folder.
inline std::string keeper_socket(const std::string& folder) { return folder + "/socket"; }
inline std::string keeper_record(const std::string& folder) { return folder + "/record"; }
inline std::string keeper_script(const std::string& folder) { return folder + "/slurm_script"; }

/// The folder of links by which hetq answers to Slurm's command names; empty if it is missing.
std::string slurm_commands_folder();

}  // namespace hetq
