// Running other programs. No shell is ever involved: arguments stay as they are.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "model/text.hpp"
#include "model/units.hpp"
#include "sys/file.hpp"

namespace hetq {

struct Command {
  Strings argv;
  Strings environment;
  std::string input;
  Duration timeout = kForever;
  /// Called with all the standard output so far, whenever there is more.
  std::function<void(std::string_view)> on_output;
};

inline constexpr size_t kMaxOutputBytes = size_t{256} << 20;

struct CommandOutput {
  int status = 0;  ///< As a shell gives it.
  bool timed_out = false;
  std::string out;
  std::string err;
  bool too_long = false;  ///< It was killed at kMaxOutputBytes, and `err` says only that.
};

/// Runs the commands side by side. It fails only if one cannot be started.
Result<std::vector<CommandOutput>> run_commands(const std::vector<Command>& commands);
Result<CommandOutput> run_command(Command command);

/// Becomes the program, found through the PATH of `environment`. Returns only on failure, with
/// errno set.
void exec_program(const Strings& argv, const Strings& environment);

/// Its path, or empty. With `mode` as for access(2).
std::string find_on_path(const std::string& name, int mode);

/// 128 plus the signal, for a process that one ended.
int shell_status(int wait_status);

/// Closes every descriptor above standard error.
void close_other_fds();

/// What exec takes. It points into `strings`.
std::vector<char*> c_strings(const Strings& strings);

/// Starts this executable again in a session of its own. `fds` become its descriptors from 0 on,
/// with /dev/null for each -1.
Result<pid_t> spawn_self(const Strings& argv, const std::vector<int>& fds,
                         const Strings& environment);

/// Lets this process open as many files as it may.
void raise_file_limit();

}  // namespace hetq
