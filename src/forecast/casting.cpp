#include "forecast/casting.hpp"

#include "model/hostlist.hpp"

namespace hetq {

Casting::Casting(const Cluster& cluster, std::initializer_list<std::span<const Job>> lists,
                 Time now)
    : cluster_(cluster),
      classes_(cluster.hardware_classes()),
      stage_{cluster, with_owners(lists, now)},
      demands_(cluster),
      quotas_(stage_.policy),
      priorities_(cluster, stage_.policy, now) {
  for (size_t node = 0; node < cluster.nodes.size(); ++node)
    node_index_.emplace(cluster.nodes[node].name, node);
}

Policy Casting::with_owners(std::initializer_list<std::span<const Job>> lists, Time now) {
  Policy policy = cluster_.policy;
  std::vector<Association>& members = policy.associations;
  for (size_t i = 0; i < members.size(); ++i)
    associations_[members[i].account].try_emplace(members[i].user, i);
  if (policy.weights.fair_share == 0) return policy;
  const auto find_or_add = [&](const std::string& account, const std::string& user,
                               std::optional<size_t> parent) {
    const auto [known, is_new] = associations_[account].try_emplace(user, members.size());
    if (is_new) members.push_back({account, user, parent});
    return known->second;
  };
  std::map<size_t, double> usage;
  for (const std::span<const Job> jobs : lists) {
    for (const Job& job : jobs) {
      const size_t owner = find_or_add(job.account, job.user, find_or_add(job.account, "", {}));
      if (!job.started || job.started >= now) continue;
      const Time until = std::min(now, job.ended.value_or(now));
      usage[owner] += FadingUse{job.cpus * seconds_in(until - *job.started), 0, until}.at(
          now, policy.weights.half_life);
    }
  }
  for (const auto& [owner, amount] : usage)
    members[owner].usage = members[owner].usage.value_or(amount);
  return policy;
}

Terms Casting::terms_of(const Job& job, JobKey family, std::shared_ptr<const Demand> demand) {
  Terms terms{.family = family,
              .user = job.user,
              .demand = std::move(demand),
              .time_limit = job.time_limit,
              .nice = job.nice,
              .priority = -static_cast<double>(job.nice),
              .accrues_from = std::max(job.eligible, job.submitted).value_or(Time())};
  if (const auto account = associations_.find(job.account); account != associations_.end()) {
    if (const auto own = account->second.find(job.user); own != account->second.end())
      terms.association = own->second;
  }
  if (terms.demand) terms.priority += priorities_.fixed_part(*terms.demand);
  if (stage_.policy.enforces_limits) {
    terms.quotas = quotas_.quotas_of(job.user, *job.request, terms.association,
                                     demands_.partitions_of(*job.request));
  }
  return terms;
}

double Casting::priority_of(const Terms& terms) const {
  return terms.priority + priorities_.moving_part(terms) +
         priorities_.partition_part(*terms.demand->options.front().partition);
}

JobKind Casting::kind_of(const Job& job) const {
  if (job.time_limit) return {job.user, job.name, job.gpus, *job.time_limit};
  const auto partitions = demands_.partitions_of(*job.request);
  return {job.user, job.name, job.gpus,
          partitions.empty() ? kForever : limit_in(*partitions.front(), std::nullopt)};
}

std::vector<size_t> Casting::nodes_in(const std::string& hosts) const {
  if (const auto one = node_index_.find(hosts); one != node_index_.end()) return {one->second};
  std::vector<size_t> nodes;
  for (const std::string& name : expand_hosts(hosts).value_or(Strings())) {
    if (const auto node = node_index_.find(name); node != node_index_.end())
      nodes.push_back(node->second);
  }
  std::ranges::sort(nodes);
  keep_first_of_each(nodes, std::identity());
  return nodes;
}

const GpuModel* Casting::model_of(const Job& job) const {
  if (job.gpus == 0) return nullptr;
  std::vector<const Hardware*> used;
  for (const size_t node : job.nodes.empty() ? std::vector<size_t>() : nodes_in(job.nodes))
    add_unique(used, cluster_.nodes[node].hardware.get());
  const GpuModel* model = nullptr;
  for (const Hardware* hardware : used.empty() ? classes_ : used) {
    for (const GpuSet& set : hardware->gpus) {
      const bool named = !job.gpu.empty() && (set.type == job.gpu || set.model->name == job.gpu);
      if (!named && (used.empty() || hardware->gpus.size() > 1)) continue;
      if (model != nullptr && model != set.model.get()) return nullptr;
      model = set.model.get();
    }
  }
  return model;
}

}  // namespace hetq
