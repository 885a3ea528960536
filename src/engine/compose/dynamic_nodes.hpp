// The steps by which a pool's host leaves Slurm and joins it again.
#pragma once

#include "engine/slurm/commands.hpp"

namespace hetq {

struct DynamicNode {
  int gpus = 0;
  bool busy = false;  ///< A job runs there, or has not finished ending.
  bool drained = false;
  bool responds = true;
  std::string reason;

  [[nodiscard]] bool drained_by_us() const;
  /// The reason of an operator's drain, or of Slurm's own; else empty.
  [[nodiscard]] std::string others_drain() const;
};

class DynamicNodes {
 public:
  /// Those that Slurm has now.
  [[nodiscard]] Result<std::map<std::string, DynamicNode>> read(const Strings& hosts) const;
  [[nodiscard]] Status drain(const std::string& host, std::string_view reason) const;
  [[nodiscard]] Status resume(const std::string& host) const;
  /// Succeeds if it is gone already.
  [[nodiscard]] Status remove(const std::string& host) const;
  /// Slurm 22.05 keeps jobs' --nodelist and --exclude as positions, and gives a new node the first
  /// free one. So a host that does not come back at once gets a stand-in that keeps its position.
  [[nodiscard]] Status keep_position(const std::string& host) const;

 private:
  SlurmCommands slurm_{std::nullopt};
};

}  // namespace hetq
