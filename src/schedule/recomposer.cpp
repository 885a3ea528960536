#include "schedule/recomposer.hpp"

#include "model/pools.hpp"

namespace hetq {

Recomposer::Recomposer(Board& board) : board_(board) {
  for (size_t pool = 0; pool < board.cluster.pools.size(); ++pool) {
    if (board.cluster.pools[pool].movable)
      fabrics_.push_back(
          {pool, hosts_of(board.cluster, pool), pool_state(board.cluster, pool, board.now)});
  }
}

void Recomposer::finish_moves(Discipline& discipline) {
  for (Fabric& fabric : fabrics_) {
    if (!fabric.done || *fabric.done > board_.now) continue;
    for (size_t i = 0; i < fabric.hosts.size(); ++i) {
      fabric.state.loose +=
          std::exchange(fabric.state.hosts[i].attached, fabric.layout[i]) - fabric.layout[i];
      board_.timeline.attach(fabric.hosts[i], fabric.layout[i]);
      board_.timeline.keep_for_moves(fabric.hosts[i], false);
    }
    fabric.done.reset();
    discipline.room_has_grown();
  }
}

void Recomposer::refresh(Fabric& fabric) const {
  fabric.state.now = board_.now;
  for (size_t i = 0; i < fabric.hosts.size(); ++i) {
    PoolHost& host = fabric.state.hosts[i];
    const Service& service = board_.timeline.service(fabric.hosts[i]);
    host.usable = host.queued && !service.node_out;
    host.frozen = service != Service();
    host.runs.clear();
    for (const Hold& hold : board_.timeline.holds(fabric.hosts[i])) {
      host.frozen |= hold.kind == Hold::Kind::kBooking && hold.until > board_.now;
      if (hold.kind == Hold::Kind::kRunning)
        host.runs.push_back(
            {hold.until, static_cast<int>(hold.share.gpus.size()), hold.share.cpus});
    }
  }
}

PoolPlan Recomposer::next_plan(Fabric& fabric, const Discipline& discipline,
                               Decisions& decisions) const {
  constexpr size_t kEffortPerWantAndHost = 30;
  std::vector<PoolWant> wants;
  for (const auto& [terms, tasks] : discipline.first_waiting(fabric.hosts, kMostPoolWants)) {
    if (const auto want = want_of(*terms->demand, terms->time_limit, fabric.hosts))
      wants.insert(wants.end(), std::min(tasks, kMostPoolWants - wants.size()), *want);
  }
  board_.timeline.spend(kEffortPerWantAndHost * (wants.size() + 1) * fabric.hosts.size());
  const PoolPlan back = plan_return(fabric.state);
  if (!wants.empty() || back.moves == 0) {
    fabric.quiet_since.reset();
    return plan_for_jobs(fabric.state, wants);
  }
  fabric.quiet_since = fabric.quiet_since.value_or(board_.now);
  const Time due = *fabric.quiet_since + board_.cluster.pools[fabric.pool].return_after;
  if (due > board_.now) decisions.wake_by(due);
  return due > board_.now ? plan_for_jobs(fabric.state, {}) : back;
}

void Recomposer::plan(Discipline& discipline, Decisions& decisions) {
  for (Fabric& fabric : fabrics_) {
    if (!fabric.done) {
      refresh(fabric);
      const PoolPlan plan = next_plan(fabric, discipline, decisions);
      bool idle = plan.moves > 0;
      for (size_t i = 0; i < fabric.hosts.size(); ++i) {
        const bool changes = plan.changes(fabric.state, i);
        idle &= !changes || fabric.state.hosts[i].runs.empty();
        if (!board_.timeline.keep_for_moves(fabric.hosts[i], changes) || changes) continue;
        discipline.room_has_grown();
        decisions.wake_by(board_.now + Duration(1));
      }
      if (idle) fabric.done = board_.now + fabric.state.move_time * plan.moves;
      fabric.layout = plan.layout;
    }
    if (fabric.done) decisions.wake_by(*fabric.done);
  }
}

}  // namespace hetq
