#include "engine/compose/composer.hpp"

#include <fmt/format.h>

#include "engine/compose/changer.hpp"
#include "model/pools.hpp"

namespace hetq {
namespace {

std::string aim_words(const PoolView& view) {
  Strings ids;
  for (const JobId& id : view.served()) ids.push_back(id.text());
  if (view.aim == PoolView::Aim::kJobs) return "for job " + in_words(ids);
  return view.aim == PoolView::Aim::kAsked ? "as asked" : "back to rest";
}

}  // namespace

const Pool& Composer::pool_named(const std::string& name) const {
  return *std::ranges::find(site_.pools, name, &Pool::name);
}

Strings Composer::hosts_to_repair(const Pool& pool, const Layout& layout,
                                  const Nodes& nodes) const {
  Strings hosts;
  for (const Node& host : site_.nodes) {
    if (dynamic_pool_of(host, site_) != &pool || host.state != NodeState::kUp ||
        broken_.contains(host.name))
      continue;
    const auto node = nodes.find(host.name);
    const bool is_wrong =
        node == nodes.end() ||
        (node->second.others_drain().empty() && node->second.gpus != layout.at(host.name)) ||
        (node->second.drained_by_us() &&
         (node->second.reason != kMovingReason || !node->second.responds));
    if (is_wrong) hosts.push_back(host.name);
  }
  return hosts;
}

Result<PoolView> Composer::look(const Pool& pool, const Layout& layout, const Nodes& nodes) {
  Cluster cluster = HETQ_TRY(engine_.cluster(Detail::kAccess));
  const auto index = static_cast<size_t>(std::ranges::find(cluster.pools, pool.name, &Pool::name) -
                                         cluster.pools.begin());
  if (index == cluster.pools.size() || !cluster.pools[index].movable)
    return engine_failure("Slurm has none of the pool's hosts", "Look at their slurmd's logs.");
  PoolView view = view_pool(cluster, index, HETQ_TRY(engine_.jobs({.live = true})), engine_.now());
  view.state.loose = layout.at("");
  const PoolFabric fabric(pool);
  for (size_t i = 0; i < view.hosts.size(); ++i) {
    const std::string& name = view.hosts[i];
    PoolHost& host = view.state.hosts[i];
    if (!layout.contains(name))
      return engine_failure("the site file has changed", "Start the composer again.");
    const Node& stated = *std::ranges::find(site_.nodes, name, &Node::name);
    if (host.queued &&
        (host.attached != layout.at(name) || broken_.contains(name) || !nodes.contains(name)))
      view.freeze(i, "to be registered again");
    if (stated.state != NodeState::kUp) view.freeze(i, "out of service in the site file");
    host.attached = layout.at(name);
    if (stated.ssh && !host.frozen && fabric.in_use(name)) view.freeze(i, "in use by SSH");
  }
  return view;
}

Result<bool> Composer::hold(const Pool& pool, const Strings& hosts,
                            const Strings& also_drained) const {
  for (const auto& [name, node] : HETQ_TRY(nodes_.read(pool.hosts))) {
    const bool wanted = contains(hosts, name) || contains(also_drained, name);
    if (wanted && !node.drained) {
      HETQ_TRY(nodes_.drain(name, kMovingReason));
      if (node.busy) say_(fmt::format("draining {}", name));
    }
    if (!wanted && node.drained && node.responds && node.reason == kMovingReason)
      HETQ_TRY(nodes_.resume(name));
  }
  // A job may have started just before the drain.
  return std::ranges::all_of(HETQ_TRY(nodes_.read(hosts)), [](const auto& each) {
    return !each.second.busy && each.second.drained_by_us();
  });
}

Result<Composer::Outcome> Composer::repair(const Pool& pool, const std::string& host, int gpus,
                                           Journal& journal) {
  journal.of(pool.name).change = {Recomposition::Phase::kRegistering, {}, {{host, gpus}}};
  HETQ_TRY(journal.save());
  const Status done = carry_out_change(site_, pool, journal, say_);
  if (!done && journal.of(pool.name).change) return Failure(done.error());
  if (!done) broken_[host] = done.error().cause;
  return Outcome::kChanged;
}

Result<Composer::Outcome> Composer::round(const std::string& name, Journal& journal) {
  const Pool& pool = pool_named(name);
  PoolRecord& record = journal.of(name);
  if (record.change) {
    say_(fmt::format("taking up a change of pool {} that was cut short", name));
    return carry_out_change(site_, pool, journal, say_).transform([] { return Outcome::kChanged; });
  }
  const Layout layout = HETQ_TRY(PoolFabric(pool).layout());
  const Nodes nodes = HETQ_TRY(nodes_.read(pool.hosts));
  const Strings wrong = hosts_to_repair(pool, layout, nodes);
  for (const std::string& host : wrong) {
    if (HETQ_TRY(hold(pool, {host}, wrong))) return repair(pool, host, layout.at(host), journal);
  }
  PoolView view = HETQ_TRY(look(pool, layout, nodes));
  const Status decided = decide(view, pool, record);
  if (!decided) record = {};
  Recomposition change;
  Strings hosts;
  for (size_t i = 0; decided && !view.due && i < view.hosts.size(); ++i) {
    if (!view.plan.changes(view.state, i)) continue;
    change.before[hosts.emplace_back(view.hosts[i])] = view.state.hosts[i].attached;
    change.target[view.hosts[i]] = view.plan.layout[i];
  }
  const bool ready = HETQ_TRY(hold(pool, hosts, wrong));
  if (ready && record.asked_is_due) {
    record.asked_is_due = false;
    for (size_t i = 0; i < view.hosts.size(); ++i)
      record.asked[view.hosts[i]] = view.plan.layout[i];
  }
  if (ready && !hosts.empty()) record.change = std::move(change);
  HETQ_TRY(journal.save());
  HETQ_TRY(decided);
  if (!record.change)
    return hosts.empty() && wrong.empty() ? Outcome::kSettled : Outcome::kDraining;
  say_(fmt::format("moving {} of pool {} {}", counted(view.plan.moves, "GPU"), name,
                   aim_words(view)));
  return carry_out_change(site_, pool, journal, say_).transform([] { return Outcome::kChanged; });
}

Status Composer::let_go(const std::string& pool, Journal& journal) const {
  if (journal.of(pool).change) return {};
  return hold(pool_named(pool), {}, {}).transform([](bool) {});
}

}  // namespace hetq
