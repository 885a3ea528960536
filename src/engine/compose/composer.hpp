// Lets Slurm's queue drive the fabrics. Each round reads the world afresh, so any can be repeated.
#pragma once

#include "engine/compose/dynamic_nodes.hpp"
#include "engine/compose/pool_view.hpp"

namespace hetq {

class Composer {
 public:
  /// Ordered by how soon the next round is worth it.
  enum class Outcome { kSettled, kDraining, kChanged };

  /// `engine` is this machine's Slurm, and `site` is as published.
  Composer(Engine& engine, Cluster site, std::function<void(std::string_view)> say)
      : engine_(engine), site_(std::move(site)), say_(std::move(say)) {}

  /// Finishes or undoes a change that was cut short, registers hosts that Slurm has wrong, and
  /// makes at most one new change. A host that fails to register does not stop the others.
  Result<Outcome> round(const std::string& pool, Journal& journal);

  /// Resumes the hosts that only wait for a change to begin.
  Status let_go(const std::string& pool, Journal& journal) const;

  /// The hosts that could not be registered, with why. They are left alone until this is called.
  std::map<std::string, std::string> take_broken() { return std::exchange(broken_, {}); }

 private:
  using Nodes = std::map<std::string, DynamicNode>;

  [[nodiscard]] const Pool& pool_named(const std::string& name) const;
  [[nodiscard]] Strings hosts_to_repair(const Pool& pool, const Layout& layout,
                                        const Nodes& nodes) const;
  Result<PoolView> look(const Pool& pool, const Layout& layout, const Nodes& nodes);
  Result<Outcome> repair(const Pool& pool, const std::string& host, int gpus, Journal& journal);
  /// Drains those hosts and resumes the others. Returns whether they are all idle, and ours.
  [[nodiscard]] Result<bool> hold(const Pool& pool, const Strings& hosts,
                                  const Strings& also_drained) const;

  Engine& engine_;
  const Cluster site_;
  const std::function<void(std::string_view)> say_;
  const DynamicNodes nodes_;
  std::map<std::string, std::string> broken_;
};

}  // namespace hetq
