#include "schedule/multifactor.hpp"

#include <limits>

namespace hetq {

Multifactor::Multifactor(const Cluster& cluster, const Policy& policy, Time now)
    : policy_(policy), weights_(policy.weights) {
  double cpus = 0;
  double gpus = 0;
  for (const Node& node : cluster.nodes) {
    cpus += node.hardware->cpus;
    gpus += node.gpus_held();
  }
  nodes_ = std::max(nodes_, static_cast<double>(cluster.nodes.size()));
  cpus_ = std::max(cpus_, cpus);
  gpus_ = std::max(gpus_, gpus);
  for (const Partition& partition : cluster.partitions)
    best_job_factor_ = std::max<double>(best_job_factor_, partition.job_factor);
  for (const Qos& qos : policy.qos)
    best_qos_ = std::max(best_qos_, static_cast<double>(qos.priority));
  for (size_t i = 0; weights_.fair_share > 0 && i < policy.associations.size(); ++i)
    use_.push_back({policy.associations[i].usage.value_or(0), 0, now});
  refresh(now);
}

double Multifactor::fixed_part(const Demand& demand) const {
  if (demand.options.empty() || demand.options.front().berths.empty()) return 0;
  const Demand::Option& option = demand.options.front();
  const Footprint each = option.berths.front().even.value_or(option.berths.front().least);
  const double nodes = std::max(1, option.fewest_nodes);
  const double cpus = nodes * each.cpus / cpus_;
  const double size = (nodes / nodes_ + cpus) / 2;
  const auto qos = std::ranges::find(policy_.qos, demand.request.qos, &Qos::name);
  return weights_.size * (weights_.favour_small ? 1 - size : size) + weights_.cpus * cpus +
         weights_.gpus * nodes * each.gpus / gpus_ +
         (qos != policy_.qos.end() ? weights_.qos * static_cast<double>(qos->priority) / best_qos_
                                   : 0);
}

double Multifactor::moving_part(const Terms& terms) const {
  const double age = seconds_in(refreshed_ - terms.accrues_from) / seconds_in(weights_.max_age);
  const bool ranked = terms.association && *terms.association < factors_.size();
  return weights_.age * std::clamp(age, 0.0, 1.0) +
         (ranked ? weights_.fair_share * factors_[*terms.association] : 0);
}

double Multifactor::partition_part(const Partition& partition) const {
  return weights_.partition * partition.job_factor / best_job_factor_;
}

void Multifactor::count_cpus(const Terms& terms, int cpus, Time now) {
  if (terms.association && *terms.association < use_.size())
    use_[*terms.association].add(0, cpus, now, weights_.half_life);
}

// Siblings are ordered by shares over usage, and users are ranked as a walk of the tree meets them.
void Multifactor::refresh(Time now) {
  refreshed_ = now;
  const std::vector<Association>& members = policy_.associations;
  const size_t root = use_.size();
  std::vector<double> usage(root + 1);
  std::vector<std::vector<size_t>> children(root + 1);
  double users = 0;
  for (size_t i = root; i-- > 0;) {
    if (!members[i].user.empty()) {
      usage[i] = use_[i].at(now, weights_.half_life);
      ++users;
    }
    usage[members[i].parent.value_or(root)] += usage[i];
    children[members[i].parent.value_or(root)].push_back(i);
  }
  const auto level = [&](size_t i) {
    return usage[i] > 0 ? members[i].shares / usage[i] : std::numeric_limits<double>::infinity();
  };
  factors_.assign(root, 0);
  double rank = users;
  std::optional<size_t> last_user;
  for (std::vector<size_t> stack = {root}; !stack.empty();) {
    const size_t next = stack.back();
    stack.pop_back();
    if (next != root && !members[next].user.empty()) {
      const bool ties = last_user && level(*last_user) == level(next) &&
                        (members[*last_user].parent == members[next].parent || usage[next] == 0);
      factors_[next] = ties ? factors_[*last_user] : rank / users;
      --rank;
      last_user = next;
    }
    std::ranges::stable_sort(children[next], {}, level);
    stack.insert(stack.end(), children[next].begin(), children[next].end());
  }
}

}  // namespace hetq
