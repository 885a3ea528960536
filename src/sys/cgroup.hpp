// Control groups, version 1 or 2: they limit a job's memory and devices, and find its processes.
#pragma once

#include <sys/types.h>

#include "model/units.hpp"
#include "sys/file.hpp"

namespace hetq {

/// The folders in which groups are made. Each is empty where that control is not to be had, and
/// with version 2 they are the same.
struct CgroupRoots {
  std::string memory;
  std::string devices;
};

/// Beside this process's own groups. Each control is tried once.
CgroupRoots find_cgroup_roots();

/// Names a group, which need not exist.
class Cgroup {
 public:
  Cgroup() = default;
  Cgroup(const CgroupRoots& roots, const std::string& name);

  /// Zero `memory` is no limit. Device files that do not exist are skipped.
  [[nodiscard]] Status create(Bytes memory, const Strings& denied_devices) const;
  [[nodiscard]] Status add(pid_t pid) const;
  /// It must have no members.
  void remove() const;

  [[nodiscard]] Strings folders() const;
  [[nodiscard]] std::vector<pid_t> members() const;
  [[nodiscard]] bool ran_out_of_memory() const;

 private:
  std::string memory_;
  std::string devices_;
};

}  // namespace hetq
