#include "engine/compose/pool_view.hpp"

#include <fmt/format.h>

#include "forecast/demand_maker.hpp"
#include "model/hostlist.hpp"
#include "model/pools.hpp"
#include "slurmtext/control_text.hpp"

namespace hetq {
namespace {

/// Not for a hold, a dependency or a limit, which moving GPUs would not lift.
bool waits_for_room(const Job& job, Time now) {
  const auto reasons = {"None", "Resources", "Priority", "ReqNodeNotAvail", "Nodes"};
  const auto is_given = [&](const char* start) { return job.reason.starts_with(start); };
  return job.pending() && job.request && job.request->reservation.empty() && !job.held() &&
         job.dependency.empty() && !(job.eligible > now) &&
         (job.reason.empty() || std::ranges::any_of(reasons, is_given));
}

void add_runs(PoolView& view, const std::vector<Job>& queue) {
  for (const Job& job : queue) {
    if (job.pending() || job.finished()) continue;
    const Strings nodes = expand_hosts(job.nodes).value_or(Strings());
    const auto part = [&](int whole) {
      return static_cast<int>((whole + std::ssize(nodes) - 1) / std::ssize(nodes));
    };
    for (size_t host = 0; host < view.hosts.size(); ++host) {
      if (contains(nodes, view.hosts[host]))
        view.state.hosts[host].runs.push_back(
            {job.started.value_or(view.state.now) + job.time_limit.value_or(kForever),
             part(job.gpus), part(job.cpus)});
    }
  }
}

void add_wants(PoolView& view, const Cluster& cluster, const std::vector<size_t>& hosts,
               const std::vector<Job>& queue) {
  std::vector<const Job*> waiting;
  for (const Job& job : queue) {
    if (waits_for_room(job, view.state.now)) waiting.push_back(&job);
  }
  std::ranges::stable_sort(waiting, {}, [](const Job* job) {
    return std::pair(-job->priority.value_or(0), job->id.number());
  });
  DemandMaker demands(cluster);
  for (auto job = waiting.begin(); job != waiting.end() && view.wants.size() < kMostPoolWants;
       ++job) {
    const auto demand = demands.demand_of((*job)->request, (*job)->time_limit);
    const auto want = demand ? want_of(*demand, (*job)->time_limit, hosts) : std::nullopt;
    if (!want) continue;
    view.wants.insert(view.wants.end(),
                      std::min(task_count((*job)->id), kMostPoolWants - view.wants.size()), *want);
    view.waiting.resize(view.wants.size(), (*job)->id);
  }
}

}  // namespace

void PoolView::freeze(size_t host, std::string remark) {
  state.hosts[host].frozen = true;
  remarks[host] = std::move(remark);
}

std::vector<JobId> PoolView::served() const {
  std::vector<JobId> ids;
  for (const size_t want : plan.served) add_unique(ids, waiting[want]);
  return ids;
}

PoolView view_pool(const Cluster& cluster, size_t pool, const std::vector<Job>& queue, Time now) {
  PoolView view{.name = cluster.pools[pool].name, .state = pool_state(cluster, pool, now)};
  const std::vector<size_t> hosts = hosts_of(cluster, pool);
  for (const size_t index : hosts) {
    const Node& node = cluster.nodes[index];
    view.gpu = node.hardware->gpus[0].model->name;
    view.hosts.push_back(node.name);
    view.remarks.emplace_back();
    const size_t host = view.hosts.size() - 1;
    if (node.state != NodeState::kUp)
      view.freeze(host, fmt::format("{}{}{}", node.state_word(), node.reason.empty() ? "" : ": ",
                                    node.reason));
    for (const Reservation& each : cluster.reservations) {
      if (each.end > now && contains(each.nodes, node.name))
        view.freeze(host, "in reservation " + each.name);
    }
  }
  add_runs(view, queue);
  for (size_t host = 0; host < hosts.size(); ++host) {
    const Usage& used = cluster.nodes[hosts[host]].used;
    // Of jobs that the queue does not show.
    if (used.cpus > 0 && view.state.hosts[host].runs.empty())
      view.state.hosts[host].runs.push_back(
          {now + kForever, used.gpus.empty() ? 0 : used.gpus[0], used.cpus});
  }
  add_wants(view, cluster, hosts, queue);
  return view;
}

Status decide(PoolView& view, const Pool& pool, PoolRecord& record) {
  std::vector<std::optional<int>> counts;
  for (size_t index = 0; index < view.hosts.size(); ++index) {
    PoolHost& host = view.state.hosts[index];
    const auto asked = record.asked.find(view.hosts[index]);
    counts.push_back(asked != record.asked.end() ? std::optional(asked->second) : std::nullopt);
    host.home = counts.back().value_or(host.home);
    if (!record.asked_is_due || counts.back().value_or(host.attached) == host.attached) continue;
    if (host.frozen)
      return answer_no(fmt::format("{} keeps its GPUs: {}", view.hosts[index], view.remarks[index]),
                       "Leave it out.");
    if (host.home > host.most)
      return answer_no(
          fmt::format("{} can hold at most {}", view.hosts[index], counted(host.most, "GPU")),
          "Ask for fewer.");
  }
  using enum PoolView::Aim;
  view.plan = plan_return(view.state);
  if (record.asked_is_due || !view.wants.empty() || view.plan.moves == 0) {
    record.quiet_since.reset();
    view.plan = record.asked_is_due ? HETQ_TRY(plan_layout(view.state, counts))
                                    : plan_for_jobs(view.state, view.wants);
    view.aim = record.asked_is_due ? kAsked : (view.plan.moves > 0 ? kJobs : kNone);
    for (size_t host = 0; view.aim == kAsked && host < view.hosts.size(); ++host)
      view.state.hosts[host].home = view.plan.layout[host];
    return {};
  }
  view.aim = kReturn;
  record.quiet_since = record.quiet_since.value_or(view.state.now);
  if (*record.quiet_since + pool.return_after > view.state.now)
    view.due = *record.quiet_since + pool.return_after;
  return {};
}

}  // namespace hetq
