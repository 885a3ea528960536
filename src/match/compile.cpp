#include "match/compile.hpp"

#include <fmt/format.h>

#include <set>
#include <tuple>

#include "match/tags.hpp"
#include "model/gpu_tags.hpp"
#include "model/hostlist.hpp"

namespace hetq {
namespace {

using Routes = std::vector<Route>;

/// What all the nodes of one job must have in common.
using NodeKind = std::pair<const GpuModel*, std::string>;

NodeKind kind_of(const Route& route) { return {route.model, route.arch}; }

size_t node_count(const Route& route) { return route.witness.size(); }

/// The nodes that Slurm could give the job, sorted by whether it may.
struct Sorting {
  Classes wanted;
  std::vector<Classes> wanted_by_kind;
  Classes unwanted;
  std::vector<size_t> unwanted_nodes;
  std::vector<size_t> dead_nodes;
  int fewest_gpus = INT_MAX;  ///< On any node that meets the needs.
};

class Translation {
 public:
  Translation(const Query& query, Routes routes, const Cluster& cluster)
      : query_(query),
        cluster_(cluster),
        routes_(std::move(routes)),
        request_(query.request),
        shape_(query.request),
        tags_(cluster, query.constraint.terms(), shape_.gpus_per_node > 0) {}

  Result<Compiled> run() {
    keep_fewest_nodes();
    keep_plain_clauses();
    if (std::ranges::any_of(query_.constraint.clauses,
                            [](auto& clause) { return clause.counts() && clause.has_needs(); })) {
      pin_nodes();
    } else {
      HETQ_TRY(avoid_mixed_nodes());
      bind_one_model();
    }
    restrict_nodes();
    say_any_gpu();
    request_.min_nodes = request_.max_nodes = static_cast<int>(nodes_);
    request_.partitions = partition_names();
    Strings terms = added_;
    for (const Clause& clause : kept_.clauses) {
      const bool first = clause.kind == Clause::Kind::kEveryNode;
      terms.insert(first ? terms.end() - std::ssize(added_) : terms.end(), clause.text());
    }
    if (!bracket_.empty()) terms.push_back(bracket_);
    request_.constraint = join(terms, "&");
    state_gpus_per_node();
    if (!query_.request.prefer.empty()) bind_prefer();
    if (terms.size() == 1 && added_.size() == 1 && added_[0].starts_with('(')) {
      request_.constraint = added_[0].substr(1, added_[0].size() - 2);
    }
    notes_.insert(notes_.begin(), offer_words());
    return Compiled{std::move(request_), std::move(routes_), std::move(notes_)};
  }

 private:
  void keep_fewest_nodes() {
    const auto cost = [](const Route& route) {
      return std::pair(route.availability == Availability::kOutOfService, node_count(route));
    };
    nodes_ = node_count(std::ranges::min(routes_, {}, cost));
    std::erase_if(routes_, [&](const Route& route) { return node_count(route) != nodes_; });
  }

  /// The user's own tags stay in the constraint, where Slurm will go on applying them.
  void keep_plain_clauses() {
    const bool counts = query_.constraint.has_counts();
    const bool appended_to_prefer = !query_.request.prefer.empty();
    for (const Clause& clause : query_.constraint.clauses) {
      const bool every_node = clause.kind == Clause::Kind::kEveryNode;
      if (clause.has_needs() || (every_node && counts)) continue;
      if (every_node && appended_to_prefer && clause.groups.size() > 1) continue;
      kept_.clauses.push_back(clause);
    }
  }

  /// Slurm can count only tags, so counted needs are met by naming the nodes.
  void pin_nodes() {
    routes_ = {best_route()};
    std::erase_if(kept_.clauses, [](const Clause& clause) { return clause.counts(); });
    request_.nodelist.clear();
    for (const Place place : routes_[0].witness) {
      request_.nodelist.push_back(cluster_.nodes[place.node].name);
    }
    routes_[0].places = routes_[0].witness;
    if (const auto type = common_type()) request_.set_gpu_type(*type);
    notes_.push_back(fmt::format("Slurm cannot count needs, so the job is tied to {}",
                                 fold_hosts(request_.nodelist)));
  }

  /// Slurm has no way to ask for "either type", and an untyped ask on a node with two models may
  /// get the wrong one, or one of each. Such nodes are left out, or else one type is asked for.
  Status avoid_mixed_nodes() {
    Query without_them = query_;
    for (const Route& route : routes_) {
      for (const Place place : route.places) {
        const Node& node = cluster_.nodes[place.node];
        if (!usable_kind(*node.hardware)) without_them.request.exclude.push_back(node.name);
      }
    }
    if (without_them.request.exclude.size() == query_.request.exclude.size()) return {};
    if (const auto type = common_type()) {
      request_.set_gpu_type(*type);
      return {};
    }
    Routes clean = routes_under(without_them);
    std::erase_if(clean, [&](const Route& route) { return node_count(route) != nodes_; });
    if (contains_availability(clean, best_route().availability)) {
      routes_ = std::move(clean);
      return {};
    }
    choose_one("Slurm cannot offer either of two GPU types on one node");
    return ask_for_one_type(without_them);
  }

  /// The chosen model may go under several types, or none, and its route may count on them all.
  Status ask_for_one_type(const Query& without_mixed_nodes) {
    const Route best = best_route();
    Strings types;
    for (const auto* places : {&best.witness, &best.places}) {
      for (const Place place : *places) add_unique(types, subject_at(cluster_, place).gpus->type);
    }
    for (const std::string& type : types) {
      Query typed = type.empty() ? without_mixed_nodes : query_;
      typed.request.set_gpu_type(type);
      if (Routes routes = routes_under(typed); !routes.empty()) {
        routes_ = std::move(routes);
        keep_fewest_nodes();
        request_.set_gpu_type(type);
        return {};
      }
    }
    return answer_no(
        fmt::format("the job would need {} GPUs of several GRES types, and Slurm takes only one",
                    best.model->name),
        "Ask for fewer, or have the site give that model one type.");
  }

  /// Those of a narrower query that are like the ones on offer.
  [[nodiscard]] Routes routes_under(const Query& narrower) const {
    Routes routes = match(narrower, cluster_).routes;
    std::erase_if(routes, [&](const Route& route) {
      return std::ranges::none_of(routes_, [&](const Route& old) {
        return old.partition == route.partition && kind_of(old) == kind_of(route);
      });
    });
    return routes;
  }

  static bool contains_availability(const Routes& routes, Availability availability) {
    return std::ranges::find(routes, availability, &Route::availability) != routes.end();
  }

  /// On several nodes, Slurm would mix models unless partitions or a bracket keep them apart.
  void bind_one_model() {
    if (nodes_ == 1) return;
    const bool own_bracket = query_.constraint.has_bracket();
    if (own_bracket && !kept_.has_bracket()) {
      const Route best = best_route();
      std::erase_if(routes_,
                    [&](const Route& route) { return route.alternative != best.alternative; });
      alternative_ =
          &std::ranges::find(query_.constraint.clauses, Clause::Kind::kSameForAll, &Clause::kind)
               ->groups[best.alternative];
    }
    if (partitions_keep_kinds_apart()) return;
    const Sorting sorting = sort_nodes();
    if (!kept_.has_bracket() && !kept_.has_counts()) {
      bracket_ = tags_.bracket(sorting.wanted_by_kind, sorting.unwanted).value_or("");
    }
    if (bracket_.empty() || kept_.text().size() + bracket_.size() >= kMaxConstraintLength) {
      bracket_.clear();
      choose_one("this site's tags cannot offer several models to a job on several nodes");
    }
  }

  [[nodiscard]] bool partitions_keep_kinds_apart() const {
    return std::ranges::all_of(routes_, [&](const Route& route) {
      return std::ranges::all_of(route.partition->nodes, [&](size_t node) {
        const auto kind = usable_kind(*cluster_.nodes[node].hardware);
        return !kind || !offered(*kind) || *kind == kind_of(route);
      });
    });
  }

  void choose_one(std::string_view why) {
    const Route best = best_route();
    std::erase_if(routes_, [&](const Route& route) { return kind_of(route) != kind_of(best); });
    notes_.push_back(
        fmt::format("chose {}: {}", best.model != nullptr ? best.model->name : best.arch, why));
  }

  [[nodiscard]] Route best_route() const {
    return std::ranges::min(routes_, {}, [](const Route& route) {
      const double speed = route.model != nullptr ? route.model->guessed_speed() : 0;
      return std::tuple(route.availability, -std::ssize(route.places), -speed);
    });
  }

  void restrict_nodes() {
    Sorting sorting = sort_nodes();
    if (!say_with_tags(sorting)) {
      if (const auto type = common_type(); type && request_.gpu_types().empty()) {
        request_.set_gpu_type(*type);
        sorting = sort_nodes();
      }
      if (!say_with_tags(sorting)) exclude(sorting.unwanted_nodes);
    }
    exclude(sorting.dead_nodes);
  }

  /// A site that has this tag may warn of, or refuse, a GPU job that has no constraint.
  void say_any_gpu() {
    if (shape_.gpus_per_node == 0 || !added_.empty() || !kept_.clauses.empty() || !bracket_.empty())
      return;
    const auto tagged = [&](const Hardware* hardware) {
      return hardware->gpus.empty() || contains(hardware->tags, kAnyGpuTag);
    };
    if (std::ranges::all_of(cluster_.hardware_classes(), tagged)) added_ = {kAnyGpuTag};
  }

  bool say_with_tags(const Sorting& sorting) {
    if (sorting.unwanted.empty()) return true;
    if (kept_.has_counts()) return false;  // Slurm ignores other terms beside a count.
    const auto terms = tags_.separate(sorting.wanted, sorting.unwanted);
    if (!terms) return false;
    const size_t length = kept_.text().size() + bracket_.size() + join(*terms, "&").size() +
                          query_.request.prefer.size() + 3;
    if (length <= kMaxConstraintLength) added_ = *terms;
    return length <= kMaxConstraintLength;
  }

  void exclude(const std::vector<size_t>& nodes) {
    for (const size_t node : nodes) request_.exclude.push_back(cluster_.nodes[node].name);
  }

  /// The GRES type that every GPU on offer has.
  [[nodiscard]] std::optional<std::string> common_type() const {
    if (shape_.gpus_per_node == 0) return std::nullopt;
    std::set<std::string> types;
    for (const Route& route : routes_) {
      for (const Place place : route.places) types.insert(subject_at(cluster_, place).gpus->type);
    }
    return types.size() == 1 && !types.contains("") ? std::optional(*types.begin()) : std::nullopt;
  }

  /// What Slurm could give the job on this hardware, as the request now stands.
  [[nodiscard]] std::vector<Subject> possible_subjects(const Hardware& hardware) const {
    const bool gpus_matter = shape_.gpus_per_node > 0 || query_.constraint.has_gpu_needs();
    if (!gpus_matter || (hardware.gpus.empty() && shape_.gpus_per_node == 0)) return {{&hardware}};
    const Strings types = request_.gpu_types();
    std::vector<Subject> subjects;
    for (const GpuSet& set : hardware.gpus) {
      if (set.count > 0 && (types.empty() || contains(types, set.type))) {
        subjects.push_back({&hardware, &set});
      }
    }
    return subjects;
  }

  [[nodiscard]] int usable_gpus(const Hardware& hardware) const {
    int count = 0;
    for (const Subject subject : possible_subjects(hardware))
      count += subject.gpus != nullptr ? subject.gpus->count : 0;
    return count;
  }

  /// The kind that the job would get there, if whatever Slurm picks meets the needs.
  [[nodiscard]] std::optional<NodeKind> usable_kind(const Hardware& hardware) const {
    const bool one_gpu = nodes_ == 1 && std::max(shape_.gpus, shape_.gpus_per_node) <= 1;
    std::optional<NodeKind> kind;
    for (const Subject subject : possible_subjects(hardware)) {
      const NodeKind here = {subject.gpus != nullptr ? subject.gpus->model.get() : nullptr,
                             hardware.host.arch};
      if (!admits(query_.constraint, subject) || (kind && *kind != here && !one_gpu))
        return std::nullopt;
      if (contains(query_.avoided, here.first)) return std::nullopt;
      if (alternative_ != nullptr && alternative_->judge(subject) != Truth::kTrue)
        return std::nullopt;
      kind = here;
    }
    return kind;
  }

  [[nodiscard]] bool offered(const NodeKind& kind) const {
    return std::ranges::any_of(routes_, [&](const Route& route) { return kind_of(route) == kind; });
  }

  [[nodiscard]] bool passes_kept(const Hardware& hardware) const {
    const auto has = [&](std::string_view tag) { return contains(hardware.tags, tag); };
    const std::string_view inner =
        std::string_view(bracket_).substr(bracket_.empty() ? 0 : 1, bracket_.size() - 2);
    return admits(kept_, {&hardware}) &&
           (inner.empty() || std::ranges::any_of(split(inner, '|'), has));
  }

  [[nodiscard]] Sorting sort_nodes() const {
    std::vector<const Partition*> partitions;
    for (const Route& route : routes_) add_unique(partitions, route.partition);
    std::vector<size_t> reachable;
    for (const Partition* partition : partitions) {
      const auto added =
          reachable.insert(reachable.end(), partition->nodes.begin(), partition->nodes.end());
      std::inplace_merge(reachable.begin(), added, reachable.end());
    }
    keep_first_of_each(reachable, std::identity());
    const std::set<std::string_view> excluded(request_.exclude.begin(), request_.exclude.end());
    const std::set<std::string_view> required(request_.nodelist.begin(), request_.nodelist.end());
    Sorting sorting;
    std::vector<NodeKind> kinds;
    std::map<const Hardware*, bool> is_unwanted;
    for (const size_t index : reachable) {
      const Node& node = cluster_.nodes[index];
      if (excluded.contains(node.name) ||
          (required.size() == nodes_ && !required.contains(node.name)))
        continue;
      if (node.state == NodeState::kDead) {
        sorting.dead_nodes.push_back(index);
        continue;
      }
      const auto [entry, is_new] = is_unwanted.try_emplace(node.hardware.get());
      if (is_new) entry->second = sort_class(*node.hardware, kinds, sorting);
      if (entry->second) sorting.unwanted_nodes.push_back(index);
    }
    return sorting;
  }

  /// Returns whether the class is unwanted.
  bool sort_class(const Hardware& hardware, std::vector<NodeKind>& kinds, Sorting& sorting) const {
    if (possible_subjects(hardware).empty() || !passes_kept(hardware)) return false;
    const auto kind = usable_kind(hardware);
    if (kind && (offered(*kind) || nodes_ == 1)) {
      sorting.fewest_gpus = std::min(sorting.fewest_gpus, usable_gpus(hardware));
      // One node that meets the needs, yet is on no route, is too small: Slurm sees that itself.
      if (!offered(*kind) && hardware.gpus.size() < 2) return false;
      add_unique(kinds, *kind);
      sorting.wanted_by_kind.resize(kinds.size());
      sorting.wanted_by_kind[static_cast<size_t>(std::ranges::find(kinds, *kind) - kinds.begin())]
          .push_back(&hardware);
      sorting.wanted.push_back(&hardware);
      return false;
    }
    sorting.unwanted.push_back(&hardware);
    return true;
  }

  /// Given only --gpus, Slurm 26.05 keeps trying a node with too few, and the job never starts.
  void state_gpus_per_node() {
    const int64_t share = shape_.gpus / static_cast<int64_t>(nodes_);
    const auto lists = request_.gpu_lists();
    const bool only_total = request_.gpus.size() == 1 && !request_.tasks_per_gpu &&
                            std::ranges::count(lists, false, &GresAsks::empty) == 1;
    if (!only_total || share * static_cast<int64_t>(nodes_) != shape_.gpus ||
        sort_nodes().fewest_gpus >= share)
      return;
    request_.gpus_per_node = {{request_.gpus[0].type, share}};
    if (!runs_under(request_.constraint)) request_.gpus_per_node.clear();
  }

  /// Slurm tries --prefer instead of the constraint, so it must carry the constraint too. An empty
  /// --prefer would match every node: to drop a preference, it repeats the constraint.
  void bind_prefer() {
    const Classes wanted = sort_nodes().wanted;
    Classes preferred;
    Classes others;
    for (const Hardware* hardware : wanted) {
      const auto liked = [&](Subject subject) { return admits(query_.prefer, subject); };
      (std::ranges::all_of(possible_subjects(*hardware), liked) ? preferred : others)
          .push_back(hardware);
    }
    const bool as_written = !query_.prefer.has_needs() && !query_.prefer.has_bracket();
    std::optional<Strings> terms = Strings{query_.prefer.text()};
    if (!as_written) {
      terms = TagFinder(cluster_, query_.prefer.terms(), shape_.gpus_per_node > 0)
                  .separate(preferred, others);
    }
    if (terms && !request_.constraint.empty()) terms->push_back(request_.constraint);
    const bool sayable = terms && !query_.prefer.has_counts() && !kept_.has_counts();
    if (preferred.empty() || !sayable || !runs_under(join(*terms, "&"))) {
      notes_.push_back(
          fmt::format("--prefer={} has no effect: {}", shell_quote(query_.request.prefer),
                      preferred.empty() || sayable ? "no nodes that fit the job have it"
                                                   : "this site's tags cannot say it"));
      terms = {request_.constraint};
    }
    request_.prefer = join(*terms, "&");
  }

  /// Slurm refuses a job whose preference could never be met.
  [[nodiscard]] bool runs_under(std::string constraint) const {
    Request trial = request_;
    trial.constraint = std::move(constraint);
    trial.prefer.clear();
    const auto plain = make_query(std::move(trial), cluster_);
    return plain && feasible(*plain, cluster_);
  }

  [[nodiscard]] Strings partition_names() const {
    Strings names = query_.request.partitions;
    std::erase_if(names, [&](const std::string& name) {
      return std::ranges::none_of(routes_,
                                  [&](auto& route) { return route.partition->name == name; });
    });
    for (const Route& route : routes_) add_unique(names, route.partition->name);
    const Partition* usual = cluster_.default_partition();
    const bool implied =
        query_.request.partitions.empty() && usual != nullptr && names == Strings{usual->name};
    return implied ? Strings() : names;
  }

  [[nodiscard]] std::string offer_words() const {
    Strings models;
    Strings partitions;
    for (const Route& route : routes_) {
      if (route.model != nullptr) add_unique(models, route.model->name);
      add_unique(partitions, route.partition->name);
    }
    const bool in_service = best_route().availability != Availability::kOutOfService;
    return fmt::format("asking for {}{}{} in {}{}", in_words(models, "or"),
                       models.empty() ? "" : " on ", counted(static_cast<int64_t>(nodes_), "node"),
                       in_words(partitions, "or"),
                       in_service ? "" : "; the job will wait until they are back in service");
  }

  const Query& query_;
  const Cluster& cluster_;
  Routes routes_;
  Request request_;
  const Shape shape_;
  const TagFinder tags_;
  size_t nodes_ = 1;
  Constraint kept_;
  Strings added_;
  std::string bracket_;
  const Group* alternative_ = nullptr;  ///< The one chosen of a bracket that holds needs.
  Strings notes_;
};

}  // namespace

Result<Compiled> compile(const Query& query, std::vector<Route> routes, const Cluster& cluster) {
  return Translation(query, std::move(routes), cluster).run();
}

}  // namespace hetq
