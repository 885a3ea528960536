#include "schedule/quotas.hpp"

#include <set>

namespace hetq {
namespace {

using Resource = Cap::Resource;

int64_t minutes_in(Duration limit) {
  return limit >= kForever ? 0 : std::chrono::ceil<std::chrono::minutes>(limit).count();
}

int64_t even_amount(const Cap& cap, const Demand::Option& option, const Berth& berth) {
  const Footprint each = berth.even.value_or(berth.least);
  const int64_t nodes = std::max(1, option.fewest_nodes);
  const auto& sets = berth.group->hardware->gpus;
  switch (cap.resource) {
    case Resource::kNodes: return nodes;
    case Resource::kCpus: return nodes * each.cpus;
    case Resource::kMemoryMib: return nodes * each.memory.in_mib();
    case Resource::kGpus: {
      const bool counts = cap.gpu_type.empty() ||
                          (berth.model != nullptr &&
                           sets[static_cast<size_t>(std::max(0, berth.set))].type == cap.gpu_type);
      return counts ? nodes * each.gpus : 0;
    }
    default: return 1;
  }
}

}  // namespace

QuotaBook::QuotaBook(const Policy& policy) : policy_(policy) {}

std::shared_ptr<const std::vector<Quota>> QuotaBook::quotas_of(
    const std::string& user, const Request& request, std::optional<size_t> association,
    const std::vector<const Partition*>& partitions) {
  if (!policy_.enforces_limits) return nullptr;
  Strings key = {user, request.account, request.qos};
  for (const Partition* partition : partitions) key.push_back(partition->name);
  const auto [known, is_new] = known_.try_emplace(join(key, "\n"));
  if (!is_new) return known->second;
  std::vector<Quota> quotas;
  for (const Partition* partition : partitions) {
    std::set<std::tuple<Cap::Scope, Resource, std::string>> taken;
    const auto add = [&](const std::vector<Cap>& caps, const std::string& owner, bool overrides) {
      for (const Cap& cap : caps) {
        const std::tuple kind(cap.scope, cap.resource, cap.gpu_type);
        if (taken.contains(kind)) continue;
        if (overrides || cap.scope != Cap::Scope::kAll) taken.insert(kind);
        const std::string who = cap.scope == Cap::Scope::kEachUser      ? user
                                : cap.scope == Cap::Scope::kEachAccount ? request.account
                                                                        : "";
        quotas.push_back({&cap, partition,
                          counters_.try_emplace({&cap, who}, counters_.size()).first->second,
                          owner});
      }
    };
    for (const std::string& name : {partition->limits_qos, request.qos}) {
      const auto qos = std::ranges::find(policy_.qos, name, &Qos::name);
      if (qos != policy_.qos.end()) add(qos->caps, "QOS " + name, true);
    }
    for (auto index = association; index; index = policy_.associations[*index].parent) {
      const Association& each = policy_.associations[*index];
      add(each.caps,
          (each.user.empty() ? "" : each.user + "'s part of ") + "account " + each.account, false);
    }
  }
  if (!quotas.empty())
    known->second = std::make_shared<const std::vector<Quota>>(std::move(quotas));
  return known->second;
}

int64_t least_amount(const Cap& cap, const Ask& ask) {
  if (cap.resource == Resource::kMinutes)
    return ask.time_limit ? minutes_in(limit_in(*ask.only_partition, ask.time_limit)) : 0;
  std::optional<int64_t> least;
  for (const Demand::Option& option : ask.demand.options) {
    for (const Berth& berth : option.berths) {
      if (!ask.offers(option) || (!berth.even && option.fewest_nodes > 0)) continue;
      least = std::min(least.value_or(INT64_MAX), even_amount(cap, option, berth));
    }
  }
  return least.value_or(0);
}

int64_t QuotaUse::amount(const Cap& cap, const Allocation& held) const {
  if (cap.resource == Resource::kJobs) return 1;
  int64_t sum = 0;
  for (const Share& share : held.shares) {
    const Hardware& hardware = *cluster_.nodes[share.node].hardware;
    if (cap.resource == Resource::kNodes) ++sum;
    if (cap.resource == Resource::kCpus) sum += share.cpus;
    if (cap.resource == Resource::kMemoryMib) sum += share.memory.in_mib();
    if (cap.resource != Resource::kGpus) continue;
    sum += std::ranges::count_if(share.gpus, [&](int gpu) {
      return cap.gpu_type.empty() || hardware.gpus[hardware.set_of(gpu)].type == cap.gpu_type;
    });
  }
  return sum;
}

void QuotaUse::count(const std::vector<Quota>& quotas, const Allocation& held, int times) {
  for (const Quota& quota : quotas) {
    if (quota.partition != held.partition || quota.cap->scope == Cap::Scope::kEachJob) continue;
    used_.resize(std::max(used_.size(), quota.counter + 1));
    used_[quota.counter] += times * amount(*quota.cap, held);
  }
}

bool QuotaUse::exceeds(const Quota& quota, int64_t amount) const {
  return amount > 0 &&
         amount + (quota.counter < used_.size() ? used_[quota.counter] : 0) > quota.cap->most;
}

const Quota* QuotaUse::bars(const std::vector<Quota>& quotas, const Ask& ask) const {
  for (const Quota& quota : quotas) {
    if (quota.partition == ask.only_partition && exceeds(quota, least_amount(*quota.cap, ask)))
      return &quota;
  }
  return nullptr;
}

const Quota* QuotaUse::bars(const std::vector<Quota>& quotas, const Allocation& room) const {
  for (const Quota& quota : quotas) {
    if (quota.partition == room.partition && exceeds(quota, amount(*quota.cap, room)))
      return &quota;
  }
  return nullptr;
}

}  // namespace hetq
