// Matching runs in three steps. Each class of hardware is judged once against the constraint.
// Then, for each partition, the nodes that pass are grouped by GPU model. Last, select_nodes()
// says whether a group can hold the whole job: idle, in service, and as it is now.
#include "match/matcher.hpp"

#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "match/select.hpp"

namespace hetq {
namespace {

using Stage = Rejection::Stage;

/// Who may use a partition or an SSH node.
struct Admission {
  bool admitted = false;
  Strings accounts;
  bool needs_other_account = false;
};

Admission admit_account(const Query& query, const Cluster& cluster, const AccessList& list,
                        const Partition* partition) {
  const std::string& written = query.request.account;
  Strings usable;
  const bool accounts_known = cluster.user && !cluster.user->accounts.empty();
  if (query.any_account || !accounts_known) {
    if (written.empty()) return {true, list.allowed};
    return {list.admits(written), {written}};
  }
  for (const Account& account : cluster.user->accounts) {
    const bool spendable = partition == nullptr || account.partitions.empty() ||
                           contains(account.partitions, partition->name);
    if (spendable && list.admits(account.name)) usable.push_back(account.name);
  }
  const std::string& own = written.empty() ? cluster.user->default_account : written;
  if (contains(usable, own)) return {true, {own}};
  return {written.empty() && !usable.empty(), usable, true};
}

Admission admit(const Query& query, const Cluster& cluster, const Partition& partition) {
  std::string qos = query.request.qos;
  if (cluster.user && !query.any_account) {
    if (qos.empty()) qos = cluster.user->default_qos;
    const auto member = [&](const std::string& group) { return partition.groups.admits(group); };
    const bool restricted = !partition.groups.allowed.empty() && cluster.user->name != "root";
    if (restricted && std::ranges::none_of(cluster.user->groups, member)) return {};
  }
  if (!qos.empty() && !partition.qos.admits(qos)) return {};
  return admit_account(query, cluster, partition.accounts, &partition);
}

class Matcher {
 public:
  /// With `verdict_only`, it stops at the first route and keeps no reasons.
  Matcher(const Query& query, const Cluster& cluster, bool verdict_only)
      : query_(query),
        request_(query.request),
        cluster_(cluster),
        shape_(query.request),
        verdict_only_(verdict_only),
        by_model_(shape_.gpus_per_node > 0 || query.constraint.has_gpu_needs()),
        required_(request_.nodelist.begin(), request_.nodelist.end()),
        excluded_(request_.exclude.begin(), request_.exclude.end()) {
    const auto& clauses = query.constraint.clauses;
    const auto same = std::ranges::find(clauses, Clause::Kind::kSameForAll, &Clause::kind);
    if (same != clauses.end()) alternatives_ = &same->groups;
    for (const Reservation& reservation : cluster.reservations) {
      if (!contains(split_list(request_.reservation), reservation.name)) continue;
      reserved_.insert(reservation.nodes.begin(), reservation.nodes.end());
    }
  }

  Match run() {
    bool all_fit = true;
    std::optional<bool> other_account;
    for (const Partition& partition : cluster_.partitions) {
      if (!offered(partition)) continue;
      const Admission admission = admit(query_, cluster_, partition);
      all_fit &= try_partition(partition, admission);
      if (all_must_fit()) {
        // One account must serve for all of them.
        if (!other_account) other_account = admission.needs_other_account;
        all_fit &= other_account == admission.needs_other_account && large_enough(partition);
      }
      if (verdict_only_ && !routes_.empty() && !all_must_fit()) return {routes_};
    }
    if (!all_fit && all_must_fit()) routes_.clear();
    for (size_t node = 0; query_.any_partition && node < cluster_.nodes.size(); ++node) {
      if (cluster_.nodes[node].ssh && !cluster_.nodes[node].login) try_ssh(node);
    }
    if (verdict_only_) return {routes_};
    auto reasons = rejections();
    return {std::move(routes_), std::move(reasons), too_few_nodes_};
  }

 private:
  [[nodiscard]] bool offered(const Partition& partition) const {
    if (!request_.partitions.empty()) return contains(request_.partitions, partition.name);
    return partition.is_default || (query_.any_partition && !partition.by_request_only);
  }

  /// hetq leaves the partitions that do not fit out of a job that it places.
  [[nodiscard]] bool all_must_fit() const {
    return cluster_.every_partition_must_fit && !query_.has_needs && request_.partitions.size() > 1;
  }

  [[nodiscard]] bool barred(const Node& node) const {
    return excluded_.contains(node.name) || (!reserved_.empty() && !reserved_.contains(node.name));
  }

  /// What EnforcePartLimits=ALL asks of a partition's size. It does not look at tags or GPUs.
  [[nodiscard]] bool large_enough(const Partition& partition) const {
    int64_t cpus = 0;
    int64_t required = 0;
    for (const size_t index : partition.nodes) {
      const Node& node = cluster_.nodes[index];
      cpus += std::min(node.hardware->cpus, partition.max_cpus_per_node.value_or(INT_MAX));
      required += static_cast<int>(required_.contains(node.name));
    }
    const int64_t tasks = std::max<int64_t>(shape_.tasks, shape_.min_nodes);
    return required == std::ssize(required_) && shape_.min_nodes <= std::ssize(partition.nodes) &&
           tasks * request_.cpus_per_task.value_or(1) <= cpus &&
           request_.min_nodes.value_or(INT_MAX) >= partition.min_nodes &&
           request_.max_nodes.value_or(0) <= partition.max_nodes.value_or(INT_MAX);
  }

  /// Returns whether the partition admits the user and the time limit.
  bool try_partition(const Partition& partition, const Admission& admission) {
    const auto time = request_.min_time ? request_.min_time : request_.time_limit;
    if (admission.admitted && time <= partition.max_time) {
      try_nodes(partition.nodes, &partition, admission);
      return true;
    }
    reject_all(partition.nodes, admission.admitted ? Stage::kTime : Stage::kAccess, &partition);
    return false;
  }

  void try_ssh(size_t node) {
    const Admission admission =
        admit_account(query_, cluster_, {cluster_.nodes[node].accounts}, nullptr);
    if (admission.admitted) {
      try_nodes({node}, nullptr, admission);
    } else {
      reject_all({node}, Stage::kAccess, nullptr);
    }
  }

  void try_nodes(const std::vector<size_t>& nodes, const Partition* partition,
                 const Admission& admission) {
    const size_t count = alternatives_ != nullptr ? alternatives_->size() : 1;
    const ptrdiff_t before = std::ssize(routes_);
    Route route{.partition = partition,
                .accounts = admission.accounts,
                .needs_other_account = admission.needs_other_account};
    const auto try_groups = [&](bool mixing) {
      for (route.alternative = 0; route.alternative < count; ++route.alternative) {
        for (const auto& slots : slot_groups(nodes, route, mixing)) try_slots(slots, route);
      }
    };
    const auto is_out = [](const Route& each) {
      return each.availability == Availability::kOutOfService;
    };
    if (!query_.mix_models) try_groups(false);
    // A plain request is spread over models and architectures where no single one can serve it.
    const ptrdiff_t unmixed = std::ssize(routes_);
    if (query_.has_needs || !cluster_.slurm_places ||
        !std::all_of(routes_.begin() + before, routes_.end(), is_out))
      return;
    try_groups(true);
    if (unmixed > before)
      routes_.erase(std::remove_if(routes_.begin() + unmixed, routes_.end(), is_out),
                    routes_.end());
  }

  /// The nodes that could take part, in groups of one model and architecture unless `mixing`.
  std::vector<std::vector<Slot>> slot_groups(const std::vector<size_t>& nodes, const Route& route,
                                             bool mixing) {
    std::vector<std::vector<Slot>> groups;
    std::map<std::pair<const GpuModel*, std::string_view>, size_t> group_of;
    std::unordered_map<const Hardware*, std::vector<std::pair<size_t, Slot>>> by_class;
    for (const size_t index : nodes) {
      const Node& node = cluster_.nodes[index];
      if (node.state == NodeState::kDead || barred(node)) continue;
      const auto [entry, is_new] = by_class.try_emplace(node.hardware.get());
      for (const Slot& slot : is_new ? class_slots(index, route, mixing) : std::vector<Slot>()) {
        const std::string_view arch = mixing ? std::string_view() : node.hardware->host.arch;
        const size_t group =
            group_of.try_emplace({model_of(slot), arch}, groups.size()).first->second;
        if (group == groups.size()) groups.emplace_back();
        entry->second.emplace_back(group, slot);
      }
      for (auto [group, slot] : entry->second) {
        slot.place.node = index;
        slot.required = required_.contains(node.name);
        share_pool(slot, cluster_);
        const bool repeat = !groups[group].empty() && groups[group].back().place.node == index;
        if (!repeat) groups[group].push_back(slot);
      }
    }
    return groups;
  }

  std::vector<Slot> class_slots(size_t node, const Route& route, bool mixing) {
    std::vector<Slot> slots;
    for (const Place place : places_on(node, mixing)) {
      const Subject subject = subject_at(cluster_, place);
      if (!passes(subject)) continue;
      if (alternatives_ != nullptr &&
          (*alternatives_)[route.alternative].judge(subject) != Truth::kTrue) {
        continue;
      }
      const Capacity capacity =
          capacity_of(request_, shape_, *subject.hardware, place.set, {}, route.partition);
      if (capacity.shortage == Shortage::kNone) {
        slots.push_back({place, subject, capacity});
      } else {
        reject({Stage::kNodeSize, subject, nullptr, route.partition, capacity.shortage});
      }
    }
    return slots;
  }

  void try_slots(const std::vector<Slot>& slots, Route route) {
    const Subject first = slots.front().subject;
    const auto witness = select(slots, route.partition);
    if (!witness) {
      too_few_nodes_ = true;
      reject({Stage::kTotal, first, nullptr, route.partition});
      return;
    }
    route.witness = *witness;
    route.model = model_of(slots.front());
    route.arch = first.hardware->host.arch;
    const bool only_required = std::ssize(required_) >= shape_.max_nodes ||
                               (!required_.empty() && witness->size() == required_.size());
    for (const Slot& slot : slots) {
      if (slot.subject.hardware->host.arch != route.arch) route.arch.clear();
      if (only_required ? slot.required : pulls_weight(slot)) route.places.push_back(slot.place);
    }
    if (!verdict_only_) assess_availability(slots, route);
    routes_.push_back(std::move(route));
  }

  /// False for a node that is too small to hold a job that is limited to one node.
  [[nodiscard]] bool pulls_weight(const Slot& slot) const {
    return shape_.max_nodes > 1 || select_nodes({slot}, shape_, query_.constraint).has_value();
  }

  /// A host that is out of service keeps the GPUs that it holds.
  void keep_pools_in_service(std::vector<Slot>& slots) const {
    if (std::ranges::none_of(slots, &Slot::pool)) return;
    std::map<const Pool*, int> stuck;
    for (const Node& node : cluster_.nodes) {
      if (node.pooled && node.state != NodeState::kUp)
        stuck[&cluster_.pools[node.pooled->pool]] += node.pooled->attached;
    }
    for (Slot& slot : slots) slot.pool_gpus -= stuck[slot.pool];
  }

  void assess_availability(std::vector<Slot> slots, Route& route) const {
    std::erase_if(slots, [&](const Slot& slot) {
      return cluster_.nodes[slot.place.node].state != NodeState::kUp;
    });
    keep_pools_in_service(slots);
    const auto in_service = select(slots, route.partition);
    if (!in_service || (route.partition != nullptr && !route.partition->up)) {
      route.availability = Availability::kOutOfService;
      return;
    }
    route.witness = *in_service;
    for (Slot& slot : slots) {
      Usage used = cluster_.nodes[slot.place.node].used;
      if (const auto& pooled = cluster_.nodes[slot.place.node].pooled) {
        used.gpus.resize(1);
        used.gpus[0] += slot.subject.hardware->gpu_count() - pooled->attached;
      }
      if (!cluster_.memory_is_counted) used.memory = {};
      slot.capacity = capacity_of(request_, shape_, *slot.subject.hardware, slot.place.set, used,
                                  route.partition);
    }
    std::erase_if(slots, [&](const Slot& slot) {
      return slot.capacity.shortage != Shortage::kNone || cluster_.nodes[slot.place.node].promised;
    });
    const auto now = select(slots, route.partition);
    // A job with needs waits for the fewest nodes rather than spread over more.
    const bool compact = now && (!query_.has_needs || now->size() <= route.witness.size());
    // Nothing tells whether a node with no queue is busy while the rest of the cluster is watched.
    const bool observed = route.partition != nullptr || !cluster_.now;
    if (compact && observed && request_.reservation.empty()) {
      route.availability = Availability::kNow;
      route.witness = *now;
    }
  }

  [[nodiscard]] std::optional<std::vector<Place>> select(const std::vector<Slot>& slots,
                                                         const Partition* partition) const {
    if (std::ranges::count_if(slots, &Slot::required) != std::ssize(required_)) return std::nullopt;
    Shape shape = shape_;
    if (partition != nullptr) {
      // Slurm raises an unwritten node count to the partition's minimum.
      if (request_.min_nodes && *request_.min_nodes < partition->min_nodes) return std::nullopt;
      shape.min_nodes = std::max(shape.min_nodes, partition->min_nodes);
      shape.max_nodes = std::min(shape.max_nodes, partition->max_nodes.value_or(INT_MAX));
    }
    return select_nodes(slots, shape, query_.constraint);
  }

  [[nodiscard]] std::vector<Place> places_on(size_t node, bool mixing) const {
    if (mixing || !by_model_) return {{node}};
    std::vector<Place> places;
    const int sets = static_cast<int>(cluster_.nodes[node].hardware->gpus.size());
    for (int set = 0; set < sets; ++set) places.push_back({node, set});
    return places;
  }

  static const GpuModel* model_of(const Slot& slot) {
    return slot.place.set == Place::kAnySet ? nullptr : slot.subject.gpus->model.get();
  }

  /// The checks that depend on the hardware alone.
  bool passes(Subject subject) {
    const auto [entry, is_new] = passes_.try_emplace({subject.hardware, subject.gpus}, false);
    if (!is_new) return entry->second;
    const Strings types = request_.gpu_types();
    if (subject.gpus != nullptr && !types.empty() && !contains(types, subject.gpus->type)) {
      reject({Stage::kGpuType, subject});
    } else if (const Term* term = failing_term(query_.constraint, subject)) {
      reject({Stage::kConstraint, subject, term});
    } else {
      entry->second = true;
    }
    return entry->second;
  }

  void reject_all(const std::vector<size_t>& nodes, Stage stage, const Partition* partition) {
    if (verdict_only_) return;
    for (const size_t index : nodes) {
      const Node& node = cluster_.nodes[index];
      for (const Place place : places_on(index, false)) {
        const Subject subject = subject_at(cluster_, place);
        if (node.state == NodeState::kDead) {
          reject({Stage::kDead, subject});
        } else if (passes(subject)) {
          reject({barred(node) ? Stage::kNodeList : stage, subject, nullptr, partition});
        }
      }
    }
  }

  void reject(const Rejection& rejection) {
    if (verdict_only_ || rejection.subject.gpus == nullptr) return;
    const GpuModel* model = rejection.subject.gpus->model.get();
    const auto closeness = [](const Rejection& r) { return std::tuple(r.stage, r.unknown()); };
    const auto old = std::ranges::find(
        closest_, model, [](const Rejection& r) { return r.subject.gpus->model.get(); });
    if (old == closest_.end()) {
      closest_.push_back(rejection);
    } else if (closeness(*old) < closeness(rejection)) {
      *old = rejection;
    }
  }

  std::vector<Rejection> rejections() {
    std::vector<size_t> every(cluster_.nodes.size());
    for (size_t i = 0; i < every.size(); ++i) every[i] = i;
    reject_all(every, Stage::kPartition, nullptr);
    std::set<const GpuModel*> used;
    for (const Route& route : routes_) {
      for (const Place place : route.places) {
        const auto& sets = cluster_.nodes[place.node].hardware->gpus;
        if (route.model != nullptr) used.insert(route.model);
        for (size_t i = 0; route.model == nullptr && i < sets.size(); ++i)
          used.insert(sets[i].model.get());
      }
    }
    std::erase_if(closest_, [&](auto& r) { return used.contains(r.subject.gpus->model.get()); });
    return std::move(closest_);
  }

  const Query& query_;
  const Request& request_;
  const Cluster& cluster_;
  const Shape shape_;
  const bool verdict_only_;
  const bool by_model_;
  const std::set<std::string_view> required_;
  const std::set<std::string_view> excluded_;
  std::set<std::string_view> reserved_;
  const std::vector<Group>* alternatives_ = nullptr;
  std::map<std::pair<const Hardware*, const GpuSet*>, bool> passes_;
  std::vector<Route> routes_;
  std::vector<Rejection> closest_;
  bool too_few_nodes_ = false;
};

/// hetq drops a preference that cannot be met from a job that it places.
bool refused_for_preference(const Query& query, const Cluster& cluster) {
  if (!cluster.slurm_places || query.has_needs || query.prefer.clauses.empty()) return false;
  Query preferred = query;
  preferred.constraint = query.prefer;
  return !Matcher(preferred, cluster, true).run().feasible();
}

}  // namespace

Match match(const Query& query, const Cluster& cluster) {
  return refused_for_preference(query, cluster) ? Match() : Matcher(query, cluster, false).run();
}

bool feasible(const Query& query, const Cluster& cluster) {
  if (query.trials_left != nullptr) --*query.trials_left;
  return !refused_for_preference(query, cluster) && Matcher(query, cluster, true).run().feasible();
}

size_t fewest_nodes(const std::vector<Route>& routes) {
  return std::ranges::min_element(routes, {},
                                  [](const Route& route) { return route.witness.size(); })
      ->witness.size();
}

Subject subject_at(const Cluster& cluster, Place place) {
  const Hardware* hardware = cluster.nodes[place.node].hardware.get();
  if (place.set == Place::kAnySet) return {hardware};
  return {hardware, &hardware->gpus[static_cast<size_t>(place.set)]};
}

const Term* failing_term(const Constraint& constraint, Subject subject) {
  // Slurm stops checking the other terms once any has a count.
  const bool only_brackets = constraint.has_counts() && !constraint.has_needs();
  const Term* blamed = nullptr;
  for (const Clause& clause : constraint.clauses) {
    if (only_brackets && clause.kind == Clause::Kind::kEveryNode) continue;
    const Truth verdict = clause.judge(subject);
    if (verdict == Truth::kTrue) continue;
    const auto terms = clause.terms();
    const Term* term =
        *std::ranges::find(terms, verdict, [&](auto* t) { return t->judge(subject); });
    if (verdict == Truth::kFalse) return term;
    if (blamed == nullptr) blamed = term;
  }
  return blamed;
}

bool admits(const Constraint& constraint, Subject subject) {
  return failing_term(constraint, subject) == nullptr;
}

}  // namespace hetq
