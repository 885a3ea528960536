// Carries several tasks' output to one place in whole lines, and one input to all of them.
#pragma once

#include <poll.h>

#include <span>
#include <vector>

#include "sys/file.hpp"

namespace hetq {

class Relay {
 public:
  /// Returns the end to which a task writes. Each line goes to `target`, after `label`.
  Result<Fd> add_output(int target, std::string label);
  /// Returns the end from which a task reads this process's standard input.
  Result<Fd> add_input();

  /// What to wait for. Pass the same entries to pump(), once poll() has filled them in.
  [[nodiscard]] std::vector<pollfd> interests() const;
  void pump(std::span<const pollfd> events);
  /// Passes on what the tasks have left.
  void drain();

 private:
  struct Output {
    Fd pipe;
    int target = -1;
    std::string label;
    std::string line;  ///< So far.
  };
  struct Input {
    Fd pipe;
    std::string unsent;
  };

  /// Returns whether there may be more just now.
  static bool forward(Output& output);
  void read_input();

  std::vector<Output> outputs_;
  std::vector<Input> inputs_;
};

}  // namespace hetq
