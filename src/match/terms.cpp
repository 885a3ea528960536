#include "match/terms.hpp"

namespace hetq {
namespace {

using Kind = RequestTerm::Kind;

/// The first of these members that the request has set, or null.
template <typename Value>
std::optional<Value> Request::* first_set(
    const Request& request, std::initializer_list<std::optional<Value> Request::*> members) {
  for (const auto member : members) {
    if (request.*member) return member;
  }
  return nullptr;
}

auto memory_member(const Request& request) {
  return first_set<Bytes>(request,
                          {&Request::memory, &Request::memory_per_cpu, &Request::memory_per_gpu});
}

std::optional<int> Request::* count_member(const Request& request, Kind kind) {
  switch (kind) {
    case Kind::kCpus:
      return first_set<int>(request,
                            {&Request::cpus_per_task, &Request::cpus_per_gpu, &Request::min_cpus});
    case Kind::kNodes: return first_set<int>(request, {&Request::min_nodes});
    case Kind::kTasks: return first_set<int>(request, {&Request::tasks});
    case Kind::kTasksPerNode:
      return first_set<int>(request, {&Request::tasks_per_node, &Request::tasks_per_gpu});
    default: return nullptr;
  }
}

/// The position in gpu_lists() of the first one that is written.
size_t first_gpu_list(const Request& request) {
  const auto lists = request.gpu_lists();
  return static_cast<size_t>(std::ranges::find(lists, false, &GresAsks::empty) - lists.begin());
}

void drop(Query& query, Kind kind) {
  Request& request = query.request;
  switch (kind) {
    case Kind::kPrefer:
      request.prefer.clear();
      query.prefer = {};
      break;
    case Kind::kPartition:
      request.partitions.clear();
      query.any_partition = true;
      break;
    case Kind::kAccount:
      request.account.clear();
      query.any_account = true;
      break;
    case Kind::kQos: request.qos.clear(); break;
    case Kind::kReservation: request.reservation.clear(); break;
    case Kind::kExclude: request.exclude.clear(); break;
    case Kind::kNodeList: request.nodelist.clear(); break;
    case Kind::kTime: request.time_limit = request.min_time = std::nullopt; break;
    case Kind::kMemory:
      request.memory = request.memory_per_cpu = request.memory_per_gpu = std::nullopt;
      break;
    case Kind::kCpus:
      request.cpus_per_task = request.cpus_per_gpu = std::nullopt;
      request.min_cpus = request.threads_per_core = std::nullopt;
      break;
    case Kind::kNodes: request.min_nodes = request.max_nodes = std::nullopt; break;
    case Kind::kTasks: request.tasks.reset(); break;
    case Kind::kTasksPerNode: request.tasks_per_node = request.tasks_per_gpu = std::nullopt; break;
    case Kind::kOtherGres: request.other_gres.clear(); break;
    case Kind::kGpuType: request.set_gpu_type(""); break;
    case Kind::kGpuCount: {
      // A type that remains still asks for one GPU of it.
      GresAsks typed;
      for (const std::string& type : request.gpu_types()) typed.push_back({type, 1});
      for (GresAsks* asks : request.gpu_lists()) asks->clear();
      request.gpus_per_node = typed;
      break;
    }
    case Kind::kClause: break;
  }
}

}  // namespace

RequestTerms terms_of(const Query& query, const Cluster& cluster) {
  RequestTerms terms;
  for (auto kind = Kind::kPrefer; kind < Kind::kClause;
       kind = static_cast<Kind>(static_cast<int>(kind) + 1)) {
    Query rest{.request = query.request};
    drop(rest, kind);
    const bool implicit = (kind == Kind::kPartition && !query.any_partition) ||
                          (kind == Kind::kAccount && cluster.user && !query.any_account);
    if (implicit || rest.request != query.request) terms.push_back({kind});
  }
  for (size_t i = 0; i < query.constraint.clauses.size(); ++i) terms.push_back({Kind::kClause, i});
  if (query.request.wants_gpus()) terms.push_back({Kind::kGpuCount});
  return terms;
}

Query without(Query query, const RequestTerms& dropped) {
  std::vector<bool> gone(query.constraint.clauses.size());
  for (const RequestTerm& term : dropped) {
    if (term.kind == Kind::kClause) gone[term.clause] = true;
    if (term.kind != Kind::kGpuCount) drop(query, term.kind);
  }
  if (contains(dropped, RequestTerm{Kind::kGpuCount})) drop(query, Kind::kGpuCount);
  if (!contains(gone, true)) return query;
  std::vector<Clause> kept;
  for (size_t i = 0; i < gone.size(); ++i) {
    if (!gone[i]) kept.push_back(std::move(query.constraint.clauses[i]));
  }
  query.constraint.clauses = std::move(kept);
  query.request.constraint = query.constraint.text();
  return query;
}

std::optional<int64_t> amount_of(const Request& request, Kind kind) {
  if (const auto member = count_member(request, kind)) return *(request.*member);
  if (const auto member = memory_member(request); kind == Kind::kMemory && member != nullptr) {
    return (request.*member)->in_mib();
  }
  if (kind == Kind::kTime && request.time_limit) {
    return std::chrono::floor<std::chrono::minutes>(*request.time_limit).count();
  }
  if (kind == Kind::kGpuCount && request.wants_gpus()) {
    return total(*request.gpu_lists().at(first_gpu_list(request)));
  }
  return std::nullopt;
}

void set_amount(Request& request, const Request& original, Kind kind, int64_t amount) {
  if (const auto member = count_member(original, kind)) request.*member = static_cast<int>(amount);
  if (kind == Kind::kNodes) request.max_nodes = request.min_nodes;
  if (const auto member = memory_member(original); kind == Kind::kMemory && member != nullptr) {
    request.*member = Bytes::mib(amount);
  }
  if (kind == Kind::kTime) request.time_limit = std::chrono::minutes(amount);
  if (kind == Kind::kGpuCount) {
    const Strings types = request.gpu_types();
    for (GresAsks* asks : request.gpu_lists()) asks->clear();
    *request.gpu_lists().at(first_gpu_list(original)) = {{types.empty() ? "" : types[0], amount}};
  }
}

}  // namespace hetq
