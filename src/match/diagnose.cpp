#include "match/diagnose.hpp"

#include <fmt/format.h>

#include <bit>

namespace hetq {
namespace {

using Kind = RequestTerm::Kind;

constexpr size_t kMaxTermsToSearch = 14;
constexpr size_t kMaxChanges = 12;
constexpr RequestTerm kCount{Kind::kGpuCount};

RequestTerms minus(RequestTerms terms, const RequestTerms& other) {
  std::erase_if(terms, [&](const RequestTerm& term) { return contains(other, term); });
  return terms;
}

/// A smallest subset of `terms` that cannot run. All of them together cannot.
RequestTerms smallest_conflict(const Query& query, const Cluster& cluster,
                               const RequestTerms& terms) {
  const auto conflicts = [&](const RequestTerms& kept) {
    return !feasible(only(query, cluster, kept), cluster);
  };
  // Dropping one term at a time finds a set in which every term matters...
  RequestTerms best = terms;
  for (const RequestTerm& term : terms) {
    if (query.out_of_trials()) return best;
    if (RequestTerms fewer = minus(best, {term}); conflicts(fewer)) best = std::move(fewer);
  }
  // ...though another may be smaller still.
  for (size_t size = 1; size < best.size() && terms.size() <= kMaxTermsToSearch; ++size) {
    for (unsigned mask = 1; mask < 1U << terms.size(); ++mask) {
      if (static_cast<size_t>(std::popcount(mask)) != size) continue;
      if (query.out_of_trials()) return best;
      RequestTerms subset;
      for (size_t i = 0; i < terms.size(); ++i) {
        if (((mask >> i) & 1U) != 0) subset.push_back(terms[i]);
      }
      if (conflicts(subset)) return subset;
    }
  }
  return best;
}

std::optional<std::string> size_need_text(const Term& term, const Cluster& cluster) {
  const auto hint = term.need ? std::nullopt : cluster.catalogue->read_tag(term.text);
  if (!hint || !hint->variants.empty() || !hint->vram_gb || bare_size_gb(term.text)) {
    return std::nullopt;
  }
  return fmt::format("vram>={:g}G", *hint->vram_gb);
}

/// A model's memory on each GPU holds only for the number of GPUs that it was worked out for.
bool keeps_derived(const Query& query, const Request& fix) {
  const bool same_count =
      amount_of(fix, Kind::kGpuCount) == amount_of(query.request, Kind::kGpuCount);
  return std::ranges::all_of(query.derived, [&](const std::string& term) {
    return fix.constraint.contains(term) && (same_count || !term.starts_with("usable"));
  });
}

/// Builds one fix: gives terms up until the query runs, then takes back what it can of each.
class Repair {
 public:
  Repair(const Query& original, const Cluster& cluster) : original_(original), cluster_(cluster) {}

  std::optional<Request> giving_up(RequestTerm first) {
    const RequestTerms terms = terms_of(original_, cluster_);
    RequestTerms dropped = {first};
    while (!feasible(relaxed(dropped), cluster_)) {
      // A GPU count that was given up still asks for one GPU, and so stays among the terms.
      const RequestTerms count = contains(dropped, kCount) ? RequestTerms{kCount} : RequestTerms();
      const RequestTerms conflict = minus(
          smallest_conflict(relaxed(count), cluster_, minus(terms, minus(dropped, count))), count);
      if (conflict.empty() || dropped.size() >= kMaxChanges || original_.out_of_trials())
        return std::nullopt;
      dropped.push_back(conflict.front());
    }
    for (const RequestTerm& term : RequestTerms(dropped.rbegin(), dropped.rend())) {
      if (RequestTerms fewer = minus(dropped, {term}); feasible(relaxed(fewer), cluster_)) {
        dropped = std::move(fewer);
      }
    }
    query_ = relaxed(dropped);
    std::ranges::sort(dropped, std::greater<>(), &RequestTerm::kind);
    if (dropped.empty()) return std::nullopt;
    if (dropped.front().kind == Kind::kClause) widen_size_tags();
    for (const RequestTerm& term : dropped) take_back(term);
    // Without its last need a request is plain: its preference must then be one that can be met,
    // and it must name any partition but the default.
    query_.has_needs = query_.constraint.has_needs() || query_.prefer.has_needs();
    if (!feasible(query_, cluster_)) query_ = without(query_, {{Kind::kPrefer}});
    if (!runs_afresh() && query_.request.partitions.empty()) take_back({Kind::kPartition});
    return runs_afresh() ? std::optional(query_.request) : std::nullopt;
  }

 private:
  [[nodiscard]] bool runs_afresh() const {
    const auto fresh = make_query(query_.request, cluster_);
    return fresh && feasible(*fresh, cluster_);
  }

  /// A job that asked for GPUs is no use without one.
  [[nodiscard]] Query relaxed(const RequestTerms& dropped) const {
    Query query = without(original_, dropped);
    if (original_.request.wants_gpus() && !query.request.wants_gpus()) {
      query.request.gpus_per_node = {{"", 1}};
    }
    return query;
  }

  void take_back(const RequestTerm& term) {
    if (term.kind == Kind::kClause)
      return take_back_clause(original_.constraint.clauses[term.clause]);
    if (const auto amount = largest_amount(query_, original_.request, term.kind, cluster_)) {
      return set_amount(query_.request, original_.request, term.kind, *amount);
    }
    const Match found = match(query_, cluster_);
    const auto rank = [](const Route& route) {
      return std::tuple(route.partition == nullptr, route.availability, route.needs_other_account,
                        route.witness.size(), -std::ssize(route.places));
    };
    const auto best = std::ranges::min_element(found.routes, {}, rank);
    if (best == found.routes.end()) return;
    if (term.kind == Kind::kNodes) {
      set_amount(query_.request, original_.request, term.kind, std::ssize(best->witness));
    } else if (term.kind == Kind::kAccount && !best->accounts.empty()) {
      query_.request.account = best->accounts.front();
    } else if (term.kind == Kind::kPartition && best->partition != nullptr) {
      query_.request.partitions = {best->partition->name};
    }
  }

  /// A lower bound comes back as the highest that can be met, and a size tag as a lower bound.
  void take_back_clause(const Clause& clause) {
    const auto terms = clause.terms();
    if (terms.size() != 1 || clause.counts()) return;
    const auto text = size_need_text(*terms[0], cluster_);
    if ((text && try_adding(*text)) || !terms[0]->need) return;
    std::optional<std::pair<double, std::string>> tightest;
    for (const Route& route : match(query_, cluster_).routes) {
      for (const Place place : route.places) {
        tightest = std::max(tightest, terms[0]->need->tightest_for(subject_at(cluster_, place)));
      }
    }
    if (tightest) try_adding(tightest->second);
  }

  /// Whoever asks for GPU_MEM:96GB and gives up the model most likely wants at least 96 GB.
  void widen_size_tags() {
    Strings parts;
    for (const Clause& clause : query_.constraint.clauses) {
      const bool single = clause.terms().size() == 1 && !clause.counts();
      const auto text = single ? size_need_text(*clause.terms()[0], cluster_) : std::nullopt;
      parts.push_back(text.value_or(clause.text()));
    }
    try_constraint(join(parts, "&"));
  }

  bool try_adding(const std::string& need) {
    const std::string text = query_.constraint.text();
    return try_constraint(text.empty() ? need : text + "&" + need);
  }

  bool try_constraint(const std::string& text) {
    Query changed = query_;
    auto constraint = parse_constraint(text, cluster_);
    if (!constraint) return false;
    changed.request.constraint = text;
    changed.constraint = std::move(*constraint);
    changed.has_needs |= changed.constraint.has_needs();
    if (!feasible(changed, cluster_)) return false;
    query_ = std::move(changed);
    return true;
  }

  const Query& original_;
  const Cluster& cluster_;
  Query query_;
};

}  // namespace

Query only(const Query& query, const Cluster& cluster, const RequestTerms& kept) {
  return without(query, minus(terms_of(query, cluster), kept));
}

RequestTerms find_conflict(const Query& query, const Cluster& cluster) {
  return smallest_conflict(query, cluster, terms_of(query, cluster));
}

std::optional<int64_t> largest_amount(const Query& relaxed, const Request& original, Kind kind,
                                      const Cluster& cluster) {
  const auto written = amount_of(original, kind);
  if (!written) return std::nullopt;
  Query trial = relaxed;
  const auto runs = [&](int64_t amount) {
    set_amount(trial.request, original, kind, amount);
    return feasible(trial, cluster);
  };
  // Too few nodes or tasks can fail as well as too many, so the search starts from what works.
  int64_t low = 1;
  if (kind == Kind::kNodes || kind == Kind::kTasks) {
    const Match found = match(relaxed, cluster);
    if (found.feasible()) low = static_cast<int64_t>(fewest_nodes(found.routes));
  }
  if (low >= *written || !runs(low)) return std::nullopt;
  for (int64_t high = *written - 1; low < high;) {
    const int64_t middle = high - (high - low) / 2;
    if (runs(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return kind == Kind::kMemory && low > 4096 ? low / 1024 * 1024 : low;
}

std::vector<Request> find_fixes(const Query& query, const RequestTerms& conflict,
                                const Cluster& cluster) {
  std::vector<Request> fixes;
  RequestTerms order = conflict;
  // Among clauses the first is usually the one that matters most, so it is kept in the first fix.
  std::ranges::stable_sort(order, {}, [](const RequestTerm& term) {
    return std::pair(term.kind, -static_cast<int64_t>(term.clause));
  });
  for (const RequestTerm& term : order) {
    if (query.out_of_trials()) break;
    auto fix = Repair(query, cluster).giving_up(term);
    if (fix && keeps_derived(query, *fix)) add_unique(fixes, std::move(*fix));
  }
  return fixes;
}

std::optional<Need> size_need(const Term& term, const Cluster& cluster) {
  const auto text = size_need_text(term, cluster);
  if (!text) return std::nullopt;
  auto need = Need::parse(*text, cluster);
  return need ? std::optional(std::move(*need)) : std::nullopt;
}

}  // namespace hetq
