// Starts a job's processes. Files are opened in the new process, after it has become its user.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <vector>

#include "sys/file.hpp"

namespace hetq {

struct Identity {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

/// A standard stream: a file to open, else a descriptor to copy, else what the parent has.
struct Stream {
  std::string path;
  int flags = 0;
  int fd = -1;
};

struct Program {
  Strings argv;  ///< If empty, the process only writes `note` to its standard error.
  std::string note;
  Strings environment;       ///< Its PATH finds the program.
  std::string pid_variable;  ///< Set to the process's id.
  std::string directory;
  std::array<Stream, 3> streams;
  std::optional<Identity> user;
  std::vector<int> cpus;
  std::optional<int> umask;
  std::vector<int64_t> limits;  ///< From soft_limits().
  Strings cgroups;              ///< Folders of those to join.
  bool own_group = false;
};

/// This process's resource limits, for a job to take on as far as it may.
std::vector<int64_t> soft_limits();

/// Does nothing for an empty list, or for CPUs that this process may not use.
void bind_to_cpus(const std::vector<int>& ids);

/// Blocks every signal but `except`, and returns a descriptor from which to read them.
Fd take_over_signals(int except = 0);

/// For a process with one thread, whose signals are blocked. Its programs are killed if it dies.
class Starter {
 public:
  struct Trouble {
    std::string cause;
    int error = 0;  ///< The errno of a failed exec; zero if something before that failed.
  };

  Starter();
  Starter(const Starter&) = delete;
  Starter& operator=(const Starter&) = delete;
  ~Starter();

  Result<pid_t> start(const Program& program);
  /// Why the last process gave up. It is known once that has exited or, unless it changes user,
  /// once start() returns.
  [[nodiscard]] std::optional<Trouble> trouble() const;

  struct Shared;

 private:
  Shared* shared_;
  std::vector<char> stack_;
};

}  // namespace hetq
