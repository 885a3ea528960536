#include "match/constraint.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

constexpr std::string_view kSpecial = "&,|*()[]";
constexpr int kMaxCount = 1'000'000;

template <typename Part>
Truth left_to_right(const std::vector<Part>& parts, Subject subject) {
  Truth result = Truth::kTrue;
  for (const Part& part : parts) {
    const Truth next = part.judge(subject);
    result = part.or_before ? std::max(result, next) : std::min(result, next);
  }
  return result;
}

class Parser {
 public:
  Parser(std::string_view text, const Cluster& cluster)
      : text_(text),
        cluster_(cluster),
        tags_(cluster.tags()),
        plain_(!mentions_needs(text, cluster)) {}

  Result<Constraint> parse() {
    std::vector<Group> outside;
    std::optional<Clause> bracket;
    for (bool or_before = false; !at_end();) {
      if (peek() == '[') {
        if (bracket) return fail("a constraint can have only one [...]", "Join them into one.");
        bracket = HETQ_TRY(parse_bracket());
      } else {
        outside.push_back(HETQ_TRY(parse_group(or_before)));
      }
      if (at_end()) break;
      or_before = HETQ_TRY(parse_operator());
      // Slurm lets a last operator dangle.
      if (at_end() && !plain_) return fail("a name is missing", "Remove the last operator.");
    }
    return into_clauses(std::move(outside), std::move(bracket));
  }

 private:
  Result<Constraint> into_clauses(std::vector<Group> outside, std::optional<Clause> bracket) {
    std::vector<Clause> counted;
    std::vector<Group> plain;
    for (Group& group : outside) {
      if (group.count > 0) {
        group.or_before = false;
        counted.push_back({Clause::Kind::kCounted, {std::move(group)}});
      } else if (!plain.empty() || !group.or_before) {  // Or-ing with "every node" adds nothing.
        plain.push_back(std::move(group));
      }
    }
    if (counted.size() > kMaxAlternatives) return too_many();
    Constraint constraint;
    const auto last_or =
        std::ranges::find_if(plain.rbegin(), plain.rend(), &Group::or_before).base();
    if (last_or != plain.begin()) {
      constraint.clauses.push_back({Clause::Kind::kEveryNode, {plain.begin(), last_or}});
    }
    for (auto group = last_or; group != plain.end(); ++group) {
      constraint.clauses.push_back({Clause::Kind::kEveryNode, {*group}});
    }
    std::ranges::move(counted, std::back_inserter(constraint.clauses));
    if (bracket) constraint.clauses.push_back(std::move(*bracket));
    return constraint;
  }

  Result<Clause> parse_bracket() {
    const size_t open = position_++;
    Clause clause;
    for (bool or_before = false;; or_before = HETQ_TRY(parse_operator())) {
      clause.groups.push_back(HETQ_TRY(parse_group(or_before)));
      if (at_end()) return fail_at(open, "this [ is never closed", "Add a ].");
      if (take(']')) break;
    }
    auto& groups = clause.groups;
    if (groups.size() > kMaxAlternatives) return too_many();
    if (groups.size() == 1) {
      clause.kind = groups[0].count > 0 ? Clause::Kind::kCounted : Clause::Kind::kEveryNode;
      return clause;
    }
    const bool either = groups[1].or_before;
    for (const Group& group : groups) {
      if ((&group == groups.data() || group.or_before == either) && (group.count == 0) == either) {
        continue;
      }
      return fail_at(group.terms.front().offset,
                     either ? "alternatives in [...] take only | and no counts"
                            : "every term joined by & in [...] needs a count",
                     "Write [a|b] for one alternative on all nodes, or [a*2&b*1] to count nodes.");
    }
    clause.kind = either ? Clause::Kind::kSameForAll : Clause::Kind::kCountedApart;
    return clause;
  }

  Result<Group> parse_group(bool or_before) {
    Group group{.or_before = or_before};
    const size_t open = position_;
    const bool parenthesised = take('(');
    for (bool inner_or = false;; inner_or = HETQ_TRY(parse_operator())) {
      group.terms.push_back(HETQ_TRY(parse_term(inner_or, parenthesised)));
      if (!parenthesised || take(')')) break;
      if (at_end()) return fail_at(open, "this ( is never closed", "Add a ).");
      if (peek() == '*') return fail("a count cannot stand inside (...)", "Write (a|b)*2.");
    }
    if (!take('*')) return group;
    const size_t end = std::min(text_.find_first_of(kSpecial, position_), text_.size());
    const auto count = to_integer(trim(text_.substr(position_, end - position_)));
    if (!count || *count < 1 || *count > kMaxCount) {
      return fail("* must be followed by a number of nodes", "Write it like a100*2.");
    }
    group.count = static_cast<int>(*count);
    position_ = end;
    return group;
  }

  Result<Term> parse_term(bool or_before, bool parenthesised) {
    if (parenthesised && (peek() == '(' || peek() == '[')) {
      return fail("Slurm allows nothing to nest inside (...)",
                  "Terms are read left to right, so a|b&c already means (a|b)&c.");
    }
    if (!plain_) skip_spaces();
    const size_t end = std::min(text_.find_first_of(kSpecial, position_), text_.size());
    const std::string_view raw = text_.substr(position_, end - position_);
    Term term{.text = std::string(trim(raw)), .offset = position_, .or_before = or_before};
    if (term.text.empty()) {
      return fail("a name is missing", "Join names with a single & or |, as in 'vram>=80G&fp64'.");
    }
    if (!std::ranges::binary_search(tags_, term.text)) {
      auto need = read_need(term.text);
      if (!need) return fail(need.error().cause, need.error().remedy);
      term.need = std::move(*need);
    } else if (plain_ && raw.size() != term.text.size()) {
      return fail("Slurm takes the space as part of the name", "Remove the spaces.");
    }
    position_ = end;
    return term;
  }

  Result<Need> read_need(const std::string& name) {
    if (Need::is_attempt(name)) return Need::parse(name, cluster_);
    Strings known = tags_;
    std::ranges::move(Need::bare_names(), std::back_inserter(known));
    std::string remedy = suggest(name, known, listing("tags here", tags_));
    const auto hint = cluster_.catalogue->read_name(name);
    const auto same = [&](const std::string& tag) { return lower(tag) == lower(name); };
    if (hint && hint->names_model && !name.contains(":") && std::ranges::none_of(tags_, same)) {
      remedy = fmt::format("For that GPU model, write gpu={}.", lower(name));
    } else if (name.contains("=") && !remedy.starts_with("Did")) {
      return Need::parse(name, cluster_);
    }
    for (const char* key : {"vendor=", "gen=", "arch="}) {
      if (std::ranges::none_of(tags_, same) && Need::parse(key + name, cluster_))
        remedy = fmt::format("Write {}{}.", key, lower(name));
    }
    return bad_input(fmt::format("'{}' is neither a tag here nor a built-in need", name), remedy);
  }

  /// True for "|".
  Result<bool> parse_operator() {
    if (take('|')) return true;
    if (take('&') || take(',')) return false;
    const bool closes = peek() == ')' || peek() == ']';
    if (closes) return fail(fmt::format("this {} closes nothing", peek()), "Remove it.");
    return fail("& or | is missing", "Join names with & or |.");
  }

  void skip_spaces() {
    while (position_ < text_.size() && is_space(text_[position_])) ++position_;
  }
  char peek() {
    if (!plain_) skip_spaces();
    return position_ < text_.size() ? text_[position_] : '\0';
  }
  bool at_end() {
    peek();
    return position_ == text_.size();
  }
  bool take(char wanted) {
    const bool found = peek() == wanted;
    if (found) ++position_;
    return found;
  }

  Failure too_many() {
    return fail_at(0, fmt::format("it has more than {} alternatives or counts", kMaxAlternatives),
                   "Say it with a need, such as vram>=80G.");
  }
  Failure fail(std::string cause, std::string remedy) {
    return fail_at(position_, std::move(cause), std::move(remedy));
  }
  Failure fail_at(size_t offset, std::string cause, std::string remedy) {
    Failure failure = bad_input(std::move(cause), std::move(remedy));
    failure.error().excerpt = caret_under(text_, offset);
    return Failure(blame_lookalike(failure.error(), text_));
  }

  std::string_view text_;
  const Cluster& cluster_;
  Strings tags_;
  bool plain_;  ///< Slurm itself will read it, so its strictness about spaces applies.
  size_t position_ = 0;
};

}  // namespace

Truth Term::judge(Subject subject) const {
  if (need) return need->judge(subject);
  return contains(subject.hardware->tags, text) ? Truth::kTrue : Truth::kFalse;
}

Truth Group::judge(Subject subject) const { return left_to_right(terms, subject); }

std::string Group::text() const {
  std::string out;
  for (const Term& term : terms) {
    if (!out.empty()) out += term.or_before ? '|' : '&';
    out += term.text;
  }
  if (terms.size() > 1) out = "(" + out + ")";
  return count > 0 ? fmt::format("{}*{}", out, count) : out;
}

Truth Clause::judge(Subject subject) const {
  if (kind == Kind::kEveryNode) return left_to_right(groups, subject);
  if (kind == Kind::kCounted) return Truth::kTrue;
  Truth best = Truth::kFalse;
  for (const Group& group : groups) best = std::max(best, group.judge(subject));
  return best;
}

std::string Clause::text() const {
  std::string out;
  for (const Group& group : groups) {
    if (!out.empty()) out += group.or_before ? '|' : '&';
    out += group.text();
  }
  return kind == Kind::kSameForAll || kind == Kind::kCountedApart ? "[" + out + "]" : out;
}

std::vector<const Term*> Clause::terms() const {
  std::vector<const Term*> all;
  for (const Group& group : groups) {
    for (const Term& term : group.terms) all.push_back(&term);
  }
  return all;
}

bool Clause::has_needs() const {
  return std::ranges::any_of(terms(), [](const Term* term) { return term->need.has_value(); });
}

std::string Constraint::text() const {
  Strings parts;
  for (const Clause& clause : clauses) parts.push_back(clause.text());
  return join(parts, "&");
}

std::vector<const Term*> Constraint::terms() const {
  std::vector<const Term*> all;
  for (const Clause& clause : clauses) std::ranges::copy(clause.terms(), std::back_inserter(all));
  return all;
}

bool Constraint::has_needs() const { return std::ranges::any_of(clauses, &Clause::has_needs); }

bool Constraint::has_gpu_needs() const {
  return std::ranges::any_of(
      terms(), [](const Term* term) { return term->need && term->need->about_gpu(); });
}

bool Constraint::has_counts() const { return std::ranges::any_of(clauses, &Clause::counts); }

bool Constraint::has_bracket() const {
  return std::ranges::any_of(clauses, [](const Clause& clause) {
    return clause.kind == Clause::Kind::kSameForAll || clause.kind == Clause::Kind::kCountedApart;
  });
}

Result<Constraint> parse_constraint(std::string_view text, const Cluster& cluster) {
  if (text.size() > kMaxConstraintLength) {
    return bad_input(fmt::format("the constraint has {} characters, and the limit is {}",
                                 text.size(), kMaxConstraintLength),
                     "Replace lists of tags with a need, such as vram>=80G.");
  }
  return text.empty() ? Constraint() : Parser(text, cluster).parse();
}

bool mentions_needs(std::string_view text, const Cluster& cluster) {
  if (text.empty()) return false;
  const auto tags = cluster.tag_counts();
  const auto is_tag = [&](std::string_view name) {
    return std::ranges::binary_search(*tags, name, {},
                                      [](auto& entry) -> std::string_view { return entry.first; });
  };
  for (size_t first = 0; first < text.size();) {
    const size_t end = std::min(text.find_first_of(kSpecial, first), text.size());
    const std::string_view name = trim(text.substr(first, end - first));
    if (Need::is_attempt(name) && !is_tag(name)) return true;
    first = end + 1;
  }
  return false;
}

}  // namespace hetq
