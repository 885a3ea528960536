#include "advise/explain.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "match/diagnose.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

using Kind = RequestTerm::Kind;

/// What the subject has where the term asks for something else; empty if there is nothing to say.
std::string found_for(const Term& term, Subject subject, const Cluster& cluster) {
  if (term.need) return term.need->found_on(subject);
  const auto need = size_need(term, cluster);
  return need ? need->found_on(subject) : "";
}

/// "pool cerio has 8 GPUs", for a set that is from one; else empty.
std::string pool_words(const GpuSet& set, const Cluster& cluster) {
  const auto pool = std::ranges::find(cluster.pools, set.pool, &Pool::name);
  if (pool == cluster.pools.end()) return "";
  if (!pool->movable) return fmt::format("only operators can move more from pool {}", pool->name);
  std::string words = fmt::format("pool {} has {}", pool->name,
                                  counted(std::max(pool->gpus, *pool->movable), "GPU"));
  if (pool->movable < pool->gpus) words += fmt::format(", of which {} can move", *pool->movable);
  if (pool->most_per_host < pool->movable && pool->most_per_host)
    words += fmt::format(", at most {} on a host", *pool->most_per_host);
  return words;
}

std::string count_words(const GpuSet& set, const Cluster& cluster) {
  const auto pool = std::ranges::find(cluster.pools, set.pool, &Pool::name);
  return pool != cluster.pools.end() && pool->movable ? pool_words(set, cluster)
                                                      : fmt::format("{} per node", set.count);
}

std::string size_words(const Rejection& rejection, const Cluster& cluster) {
  const Hardware& hardware = *rejection.subject.hardware;
  const Partition* partition = rejection.partition;
  switch (rejection.shortage) {
    case Shortage::kGpus: return count_words(*rejection.subject.gpus, cluster);
    case Shortage::kCpus:
      return fmt::format(
          "{} per node",
          counted(std::min(hardware.cpus, partition != nullptr
                                              ? partition->max_cpus_per_node.value_or(INT_MAX)
                                              : INT_MAX),
                  "CPU"));
    case Shortage::kMemory:
      return fmt::format(
          "{} of host memory",
          memory_words(partition != nullptr
                           ? std::min(hardware.memory,
                                      partition->max_memory_per_node.value_or(hardware.memory))
                           : hardware.memory));
    default: return "lacks what --gres names";
  }
}

std::string access_words(const Partition* partition) {
  if (partition == nullptr) return "needs another account";
  if (partition->accounts.allowed.empty()) return fmt::format("no access to {}", partition->name);
  return fmt::format("{} needs account {}", partition->name,
                     in_words(abridged(partition->accounts.allowed), "or"));
}

/// Where the model is to be found, since it is not where the request looks.
std::string elsewhere_words(const Rejection& rejection, const Cluster& cluster) {
  Strings names;
  for (const Partition& partition : cluster.partitions) {
    const auto has_it = [&](size_t node) {
      return cluster.nodes[node].hardware.get() == rejection.subject.hardware;
    };
    if (std::ranges::any_of(partition.nodes, has_it)) names.push_back(partition.name);
  }
  return names.empty() ? "in no partition" : "only in " + in_words(names);
}

std::string amount_words(Kind kind, int64_t amount) {
  switch (kind) {
    case Kind::kTime:
      return "the longest limit there is " + duration_words(std::chrono::minutes(amount));
    case Kind::kMemory: return "the most memory there is " + memory_words(Bytes::mib(amount));
    case Kind::kCpus: return "the most there is " + counted(amount, "CPU");
    case Kind::kNodes: return "the most there is " + counted(amount, "node");
    case Kind::kGpuCount: return "the most there is " + counted(amount, "GPU");
    default: return "the most there is " + counted(amount, "task");
  }
}

/// Every node and GPU set that the query can use; every set of a node where it asks for no GPU.
std::vector<Place> places_open_to(const Query& query, const Cluster& cluster) {
  std::vector<Place> places;
  for (const Route& route : match(query, cluster).routes) {
    for (const Place place : route.places) {
      const int sets = static_cast<int>(cluster.nodes[place.node].hardware->gpus.size());
      if (place.set != Place::kAnySet || sets == 0) places.push_back(place);
      for (int set = 0; place.set == Place::kAnySet && set < sets; ++set)
        places.push_back({place.node, set});
    }
  }
  return places;
}

/// "the A100s here have 40 GB": what the hardware that meets the other terms has instead.
std::string instead_words(const Term& term, const Query& rest, const Cluster& cluster) {
  constexpr size_t kMostValues = 4;
  const bool about_gpu = !term.need || term.need->about_gpu();
  Strings models;
  Strings values;
  std::optional<std::pair<double, std::string>> best;
  std::string best_value;
  std::set<std::pair<const Hardware*, const GpuSet*>> seen;
  for (const Place place : places_open_to(rest, cluster)) {
    const Subject subject = subject_at(cluster, place);
    if (!seen.emplace(subject.hardware, subject.gpus).second ||
        (about_gpu && subject.gpus == nullptr))
      continue;
    const std::string value = found_for(term, subject, cluster);
    if (value.empty()) continue;
    add_unique(values, value);
    if (about_gpu) add_unique(models, subject.gpus->model->shared(&GpuSpec::family));
    if (const auto bound = term.need ? term.need->tightest_for(subject) : std::nullopt;
        bound > best) {
      best = bound;
      best_value = about_gpu ? fmt::format("{} ({})", value, subject.gpus->model->name) : value;
    }
  }
  if (values.size() > 1 && best) return "the most there is " + best_value;
  if (values.empty() || values.size() > kMostValues) return "";
  std::string who = about_gpu ? "the GPUs there" : "the nodes there";
  if (models.size() == 1 && !models[0].empty())
    who = fmt::format("the {}{} here", models[0], is_digit(models[0].back()) ? "s" : " cards");
  return fmt::format("{} have {}", who, in_words(values, "or"));
}

/// Where the rest of the conflict could run, for a term that says where the job must.
std::string where_words(Kind kind, const Query& rest, const Cluster& cluster) {
  Strings names;
  for (const Route& route : match(rest, cluster).routes) {
    if (kind == Kind::kPartition && route.partition != nullptr)
      add_unique(names, route.partition->name);
    if (kind == Kind::kAccount) add_all_unique(names, route.accounts);
  }
  if (names.empty()) return "";
  return fmt::format("that takes {} {}", kind == Kind::kPartition ? "partition" : "account",
                     in_words(abridged(names), "or"));
}

/// The pools from which the query would get that many GPUs, which is all that it can.
std::string pools_in_the_way(Query query, const Request& original, RequestTerm::Kind kind,
                             int64_t amount, const Cluster& cluster) {
  if (cluster.pools.empty() || (kind != Kind::kGpuCount && kind != Kind::kNodes)) return "";
  set_amount(query.request, original, kind, amount);
  Strings pools;
  for (const Place place :
       query.request.wants_gpus() ? places_open_to(query, cluster) : std::vector<Place>()) {
    const GpuSet* set = subject_at(cluster, place).gpus;
    if (set != nullptr && !set->pool.empty()) add_unique(pools, pool_words(*set, cluster));
  }
  return pools.empty() ? "" : "; " + in_words(pools);
}

std::string detail_words(const RequestTerms& conflict, const Query& query, const Cluster& cluster) {
  const Query core = only(query, cluster, conflict);
  const auto rest = [&](const RequestTerm& term) {
    RequestTerms others = conflict;
    std::erase(others, term);
    return only(query, cluster, others);
  };
  for (const Kind kind : {Kind::kTime, Kind::kMemory, Kind::kCpus, Kind::kGpuCount,
                          Kind::kTasksPerNode, Kind::kTasks, Kind::kNodes}) {
    const auto amount = contains(conflict, RequestTerm{kind})
                            ? largest_amount(rest({kind}), core.request, kind, cluster)
                            : std::nullopt;
    if (amount)
      return amount_words(kind, *amount) +
             (kind == Kind::kGpuCount && query.has_needs ? " of one model" : "") +
             pools_in_the_way(rest({kind}), core.request, kind, *amount, cluster);
  }
  for (const RequestTerm& term : RequestTerms(conflict.rbegin(), conflict.rend())) {
    if (term.kind != Kind::kClause) continue;
    const auto terms = query.constraint.clauses[term.clause].terms();
    std::string words = terms.size() == 1 ? instead_words(*terms[0], rest(term), cluster) : "";
    if (!words.empty()) return words;
  }
  for (const Kind kind : {Kind::kAccount, Kind::kPartition}) {
    std::string words =
        contains(conflict, RequestTerm{kind}) ? where_words(kind, rest({kind}), cluster) : "";
    if (!words.empty()) return words;
  }
  if (!contains(conflict, RequestTerm{Kind::kGpuType})) return "";
  Strings types;
  for (const Place place : places_open_to(rest({Kind::kGpuType}), cluster)) {
    const GpuSet* set = subject_at(cluster, place).gpus;
    if (set != nullptr && !set->type.empty()) add_unique(types, set->type);
  }
  return types.empty() ? "the GPUs there have no type" : "the types there are " + in_words(types);
}

}  // namespace

std::string flag_words(const std::string& flag) {
  const auto [name, value] = cut(flag, '=');
  if (name == "--constraint") return "-C " + shell_quote(value);
  if (name == "--partition") return "-p " + shell_quote(value);
  if (name == "--account") return "-A " + shell_quote(value);
  return shell_quote(flag);
}

Request as_written(const Query& query, Request fix, const Cluster& cluster) {
  if (!query.gpu_implied) return fix;
  Request bare = fix;
  bare.gpus_per_node.clear();
  const auto same = make_query(bare, cluster);
  return same && same->gpu_implied ? bare : fix;
}

std::string fix_words(const Query& query, const Request& fix, const Cluster& cluster) {
  Request written = query.request;
  if (query.gpu_implied) written.gpus_per_node.clear();
  Strings changes;
  for (const std::string& flag : changed_flags(written, as_written(query, fix, cluster)))
    changes.push_back(flag.ends_with('=') ? "without " + flag.substr(0, flag.size() - 1)
                                          : flag_words(flag));
  return join(changes, " ");
}

std::string rejection_words(const Rejection& rejection, const Query& query,
                            const Cluster& cluster) {
  switch (rejection.stage) {
    case Rejection::Stage::kDead: return "dead";
    case Rejection::Stage::kGpuType:
      return rejection.subject.gpus->type.empty() ? "no type"
                                                  : "type " + rejection.subject.gpus->type;
    case Rejection::Stage::kConstraint: {
      const Term& term = *rejection.term;
      const std::string found = found_for(term, rejection.subject, cluster);
      if (rejection.unknown())
        return found.empty() ? fmt::format("{} unknown", term.need->fact_name())
                             : found + ", unknown which";
      return found.empty() ? "not " + term.text : found;
    }
    case Rejection::Stage::kNodeList:
      return query.request.reservation.empty() ? "excluded" : "excluded or not reserved";
    case Rejection::Stage::kPartition: return elsewhere_words(rejection, cluster);
    case Rejection::Stage::kAccess: return access_words(rejection.partition);
    case Rejection::Stage::kTime:
      return fmt::format("{} allows {}", rejection.partition->name,
                         duration_words(rejection.partition->max_time));
    case Rejection::Stage::kNodeSize: return size_words(rejection, cluster);
    case Rejection::Stage::kTotal: break;
  }
  if (!query.request.nodelist.empty()) return "not on the nodes in --nodelist";
  const Shape shape(query.request);
  const GpuSet& set = *rejection.subject.gpus;
  return shape.gpus > int64_t{set.count} * shape.max_nodes ? count_words(set, cluster)
                                                           : "too few to hold the job";
}

std::string term_words(const RequestTerm& term, const Query& query, const Cluster& cluster) {
  if (term.kind == Kind::kClause) return query.constraint.clauses[term.clause].text();
  if (term.kind == Kind::kGpuType) return "GPU type " + in_words(query.request.gpu_types());
  if (term.kind == Kind::kGpuCount && query.gpu_implied) return "a GPU";
  const Strings flags = request_flags(
      only(query, cluster,
           term.kind == Kind::kGpuCount ? RequestTerms{term, {Kind::kGpuType}} : RequestTerms{term})
          .request);
  Strings own;
  // Switches such as --exclusive are not terms, so they are always there.
  std::ranges::copy_if(flags, std::back_inserter(own), [](const std::string& flag) {
    return flag.contains("=") && !flag.starts_with("--sockets") && flag != "--gpus=0";
  });
  if (!own.empty()) return join(own, " ");
  return term.kind == Kind::kAccount
             ? "your accounts"
             : fmt::format("the default partition ({})", cluster.default_partition()->name);
}

RequestTerms in_reading_order(RequestTerms terms) {
  std::ranges::stable_sort(terms, std::greater<>(), &RequestTerm::kind);
  return terms;
}

std::string conflict_words(const RequestTerms& conflict, const Query& query,
                           const Cluster& cluster) {
  if (conflict.empty()) return "No node here can take a job.";
  Strings terms;
  bool only_node_facts = true;
  for (const RequestTerm& term : in_reading_order(conflict)) {
    terms.push_back(term_words(term, query, cluster));
    only_node_facts &=
        term.kind == Kind::kClause && !query.constraint.clauses[term.clause].counts();
  }
  std::string lead = only_node_facts ? "No node has " : "Nothing here offers ";
  if (terms.size() > 1) lead += terms.size() == 2 ? "both " : "all of ";
  Query mixing = only(query, cluster, conflict);
  mixing.has_needs = false;
  const std::string rule = query.has_needs && !contains(conflict, RequestTerm{Kind::kGpuCount}) &&
                                   feasible(mixing, cluster)
                               ? " on one GPU model and architecture"
                               : "";
  const std::string detail = detail_words(conflict, query, cluster);
  return fmt::format("{}{}{}{}{}.", lead, in_words(terms), rule, detail.empty() ? "" : ": ",
                     detail);
}

Strings missing_facts(const Query& query, const Cluster& cluster) {
  std::map<const Hardware*, const Need*> lacking;
  for (const Hardware* hardware : cluster.hardware_classes()) {
    std::vector<Subject> subjects;
    for (const GpuSet& set : hardware->gpus) subjects.push_back({hardware, &set});
    if (subjects.empty() && !query.request.wants_gpus()) subjects.push_back({hardware});
    for (const Subject subject : subjects) {
      const Term* term = failing_term(query.constraint, subject);
      if (term != nullptr && term->judge(subject) == Truth::kUnknown)
        lacking[hardware] = &*term->need;
    }
  }
  std::map<std::string_view, std::pair<bool, Strings>> nodes_by_fact;
  for (const Node& node : cluster.nodes) {
    const auto need = lacking.find(node.hardware.get());
    if (need == lacking.end() || node.login || node.state == NodeState::kDead) continue;
    auto& [about_gpu, nodes] = nodes_by_fact[need->second->fact_name()];
    about_gpu = need->second->about_gpu();
    nodes.push_back(node.name);
  }
  Strings lines;
  for (const auto& [fact, entry] : nodes_by_fact) {
    lines.push_back(fmt::format(
        "{} is unknown for {}, which cannot be chosen until a site file (--site FILE) states {}",
        fact, fold_hosts(entry.second), entry.first ? "the exact GPU model" : "it"));
  }
  return lines;
}

}  // namespace hetq
