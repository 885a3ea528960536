#include "engine/compose/changer.hpp"

#include <fmt/format.h>

#include "model/pools.hpp"
#include "site/slurm_files.hpp"

namespace hetq {
namespace {

class PoolChanger {
  using Phase = Recomposition::Phase;

 public:
  PoolChanger(const Cluster& site, const Pool& pool, Journal& journal,
              std::function<void(std::string_view)> say)
      : site_(site),
        pool_(pool),
        fabric_(pool),
        journal_(journal),
        change_(*journal.of(pool.name).change),
        say_(std::move(say)) {}

  Status run() {
    std::erase_if(change_.target,
                  [&](const auto& each) { return !contains(pool_.hosts, each.first); });
    if (change_.phase != Phase::kRegistering && !HETQ_TRY(hosts_are_ours()))
      HETQ_TRY(enter(Phase::kRegistering));
    if (change_.phase == Phase::kMoving)
      HETQ_TRY(enter(succeeds(move(change_.target, true)) ? Phase::kRegistering : Phase::kUndoing));
    if (change_.phase == Phase::kUndoing) {
      say_("undoing the change");
      succeeds(move(change_.before, false));
      HETQ_TRY(enter(Phase::kRegistering));
    }
    const Layout layout = HETQ_TRY(fabric_.layout());
    // One at a time, and first the one that a crash may have left out, so that each gets its
    // position back.
    const auto present = HETQ_TRY(nodes_.read(pool_.hosts));
    Strings hosts;
    for (const auto& each : change_.target) hosts.push_back(each.first);
    std::ranges::stable_sort(hosts, {},
                             [&](const std::string& host) { return present.contains(host); });
    for (const std::string& host : hosts) {
      if (dynamic_pool_of(node_named(host), site_) != nullptr) HETQ_TRY(bring_back(host, layout));
      change_.target.erase(host);
      HETQ_TRY(journal_.save());
    }
    journal_.of(pool_.name).change.reset();
    HETQ_TRY(journal_.save());
    return problems_.empty() ? Status()
                             : engine_failure(join(problems_, "; "), "The next run tries again.");
  }

 private:
  [[nodiscard]] const Node& node_named(const std::string& host) const {
    return *std::ranges::find(site_.nodes, host, &Node::name);
  }

  Status enter(Phase phase) {
    change_.phase = phase;
    return journal_.save();
  }

  bool succeeds(const Status& step) {
    if (!step) add_unique(problems_, step.error().cause);
    return step.has_value();
  }

  /// Since a crash, someone may have put a host back to work.
  Result<bool> hosts_are_ours() {
    const auto nodes = HETQ_TRY(nodes_.read(pool_.hosts));
    return std::ranges::all_of(change_.target, [&](const auto& each) {
      const auto node = nodes.find(each.first);
      if (node != nodes.end() && (node->second.busy || !node->second.drained)) return false;
      return !node_named(each.first).ssh || !fabric_.in_use(each.first);
    });
  }

  Status move(const Layout& target, bool verifies) {
    const Layout now = HETQ_TRY(fabric_.layout());
    const auto differs = [&](const auto& each) {
      return now.contains(each.first) && now.at(each.first) != each.second;
    };
    if (std::ranges::any_of(target, differs)) {
      for (const auto& each : target) HETQ_TRY(fabric_.release(each.first));
      HETQ_TRY(fabric_.move_to(target, say_));
    }
    for (const auto& [host, count] : verifies ? target : Layout())
      HETQ_TRY(fabric_.verify(host, count));
    return {};
  }

  /// Fails only where Slurm or the journal does.
  Status bring_back(const std::string& host, const Layout& layout) {
    auto nodes = HETQ_TRY(nodes_.read({host}));
    const auto is_at_work = [&] {
      return nodes.contains(host) && (nodes[host].busy || !nodes[host].drained);
    };
    if (is_at_work()) return {};
    Status step =
        fabric_.release(host).and_then([&] { return fabric_.verify(host, layout.at(host)); });
    nodes = HETQ_TRY(nodes_.read({host}));
    if (is_at_work()) return {};
    std::string& others = change_.drains[host];
    if (nodes.contains(host) && others.empty()) others = nodes[host].others_drain();
    HETQ_TRY(journal_.save());
    if (step) step = register_anew(host, layout, !others.empty());
    nodes = HETQ_TRY(nodes_.read({host}));
    if (succeeds(step))
      say_(fmt::format("{} is back with {}", host, counted(layout.at(host), "GPU")));
    if (!nodes.contains(host)) {
      static_cast<void>(nodes_.keep_position(host));
      // The journal would forget an operator's drain that Slurm no longer has.
      return others.empty() ? Status() : step;
    }
    if (!others.empty()) return nodes_.drain(host, others);
    return step ? Status()
                : nodes_.drain(host, fmt::format("{}it could not register", kComposerMark));
  }

  Status register_anew(const std::string& host, const Layout& layout, bool drained) {
    const int gpus = layout.at(host);
    const std::string conf = HETQ_TRY(dynamic_node_conf(site_, node_named(host), gpus)) +
                             (drained ? " State=DRAIN" : "");
    const std::string gres = HETQ_TRY(pool_gres_file(site_, pool_, layout)).text;
    HETQ_TRY(nodes_.remove(host));
    HETQ_TRY(fabric_.register_host(host, conf, gres));
    const auto has_joined = [&]() -> Result<bool> {
      auto nodes = HETQ_TRY(nodes_.read({host}));
      return nodes.contains(host) && nodes[host].gpus == gpus && nodes[host].responds &&
             nodes[host].drained == drained;
    };
    if (HETQ_TRY(fabric_.await(has_joined))) return {};
    return engine_failure(fmt::format("{} has not registered with {}", host, counted(gpus, "GPU")),
                          "");
  }

  const Cluster& site_;
  const Pool& pool_;
  const PoolFabric fabric_;
  const DynamicNodes nodes_;
  Journal& journal_;
  Recomposition& change_;
  const std::function<void(std::string_view)> say_;
  Strings problems_;
};

}  // namespace

Status carry_out_change(const Cluster& site, const Pool& pool, Journal& journal,
                        const std::function<void(std::string_view)>& say) {
  return PoolChanger(site, pool, journal, say).run();
}

}  // namespace hetq
