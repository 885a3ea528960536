// A composable fabric, and the hosts on it. Both are driven by commands, whose contracts are in
// docs/pools.md. Redfish is one such command, hetq-redfish, so that hetq itself loads no TLS.
#pragma once

#include <map>

#include "model/cluster.hpp"

namespace hetq {

/// GPUs by host.
using Layout = std::map<std::string, int>;

class PoolFabric {
 public:
  /// `pool` must be driven, and outlive it.
  explicit PoolFabric(const Pool& pool) : pool_(pool) {}

  /// With every host of the pool, and the loose GPUs under "". It waits while any is in transit.
  [[nodiscard]] Result<Layout> layout() const;
  /// From whatever state it is in, and touching only those hosts.
  [[nodiscard]] Status move_to(const Layout& target,
                               const std::function<void(std::string_view)>& say) const;

  /// Stops its slurmd, and frees its GPUs for removal.
  [[nodiscard]] Status release(const std::string& host) const;
  /// Waits until it sees that many GPUs.
  [[nodiscard]] Status verify(const std::string& host, int gpus) const;
  /// Starts its slurmd as a dynamic node.
  [[nodiscard]] Status register_host(const std::string& host, const std::string& node_conf,
                                     const std::string& gres_conf) const;
  /// Whether anyone works there outside the queue. Where that cannot be told, someone does.
  [[nodiscard]] bool in_use(const std::string& host) const;

  /// Asks until the answer is yes or an error. False once the pool's time-out has passed.
  [[nodiscard]] Result<bool> await(const std::function<Result<bool>()>& ready) const;

 private:
  using Places = std::map<std::string, std::string>;  ///< Each GPU's host.

  [[nodiscard]] Result<Places> places() const;
  [[nodiscard]] Result<std::string> ask_fabric(const Strings& words) const;
  [[nodiscard]] Result<std::string> call(Strings command, const Strings& words,
                                         const std::string& input = "") const;

  const Pool& pool_;
};

}  // namespace hetq
