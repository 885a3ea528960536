// Every process on the machine, as /proc shows them at one moment.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hetq {

struct ProcessInfo {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t session = 0;
  uid_t uid = 0;  ///< The real one.
  std::string name;
};

/// Nothing for a process that has ended, even if it has not been reaped.
std::optional<ProcessInfo> process_info(pid_t pid);

class ProcessTable {
 public:
  using Test = std::function<bool(const ProcessInfo&)>;

  ProcessTable();

  /// Everything below `root`, except where `spared` holds: that process, and all below it.
  [[nodiscard]] std::vector<pid_t> below(pid_t root, const Test& spared = {}) const;
  [[nodiscard]] std::vector<pid_t> in_session(pid_t session) const;

 private:
  std::multimap<pid_t, ProcessInfo> by_parent_;
};

}  // namespace hetq
