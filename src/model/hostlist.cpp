#include "model/hostlist.hpp"

#include <fmt/format.h>

#include <tuple>

namespace hetq {
namespace {

constexpr size_t kMaxDigits = 18;
constexpr size_t kMaxNameLength = 255;

Failure malformed(std::string_view item) {
  return bad_input(fmt::format("'{}' is not a host list", item.substr(0, 80)),
                   "Write names and ranges, such as node[01-04,07],login1.");
}

Failure too_many() {
  return bad_input(fmt::format("the host list names more than {} nodes", kMaxHosts),
                   "Check its ranges.");
}

/// "01-03,7" gives 01, 02, 03, 7.
Result<Strings> expand_ranges(std::string_view ranges, std::string_view item) {
  Strings numbers;
  for (const std::string_view piece : split(ranges, ',')) {
    const std::string_view range = trim(piece);
    const auto [from, to] = cut(range, '-');
    const auto first = to_integer(from);
    const auto last = range.contains("-") ? to_integer(to) : first;
    if (!first || !last || *last < *first || std::max(from.size(), to.size()) > kMaxDigits) {
      return malformed(item);
    }
    if (numbers.size() + static_cast<size_t>(*last - *first) >= kMaxHosts) return too_many();
    for (int64_t n = *first; n <= *last; ++n) {
      numbers.push_back(fmt::format("{:0{}}", n, from.size()));
    }
  }
  return numbers;
}

Result<Strings> expand_item(std::string_view item) {
  Strings names = {""};
  for (std::string_view rest = item; !rest.empty();) {
    const auto [literal, bracketed] = cut(rest, '[');
    if (literal.find_first_of("]=\"()") != std::string_view::npos) return malformed(item);
    if (names.back().size() + literal.size() > kMaxNameLength)
      return bad_input(fmt::format("a host's name is longer than {} characters", kMaxNameLength),
                       "Separate names with commas.");
    for (std::string& name : names) name += literal;
    if (literal.size() == rest.size()) break;
    if (!bracketed.contains("]")) return malformed(item);
    const auto [ranges, after] = cut(bracketed, ']');
    const Strings numbers = HETQ_TRY(expand_ranges(ranges, item));
    if (names.size() * numbers.size() > kMaxHosts) return too_many();
    Strings longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + number);
    }
    names = std::move(longer);
    rest = after;
  }
  return names;
}

/// A name cut before its trailing number. Names without one have no digits.
struct Numbered {
  std::string_view prefix;
  std::string_view digits;
  int64_t number = 0;

  explicit Numbered(std::string_view name) : prefix(name) {
    const size_t first = name.find_last_not_of("0123456789") + 1;
    if (first == name.size() || name.size() - first > kMaxDigits) return;
    prefix = name.substr(0, first);
    digits = name.substr(first);
    number = to_integer(digits).value_or(0);
  }
  [[nodiscard]] auto key() const { return std::tuple(prefix, digits.size(), number); }
};

/// Whether `next` is what a range that starts at `first` and has reached `last` yields next.
bool continues(const Numbered& first, const Numbered& last, const Numbered& next) {
  return next.number == last.number + 1 &&
         (next.digits.size() == first.digits.size() || next.digits[0] != '0');
}

}  // namespace

Result<Strings> expand_hosts(std::string_view list) {
  std::string commas(list);
  int depth = 0;
  for (char& c : commas) {
    depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
    if (depth == 0 && is_space(c)) c = ',';
  }
  Strings names;
  for (const std::string& item : split_list(commas)) {
    Strings expanded = HETQ_TRY(expand_item(item));
    if (names.size() + expanded.size() > kMaxHosts) return too_many();
    std::ranges::move(expanded, std::back_inserter(names));
  }
  return names;
}

Result<Strings> HostBudget::expand(std::string_view list) {
  Strings names = HETQ_TRY(expand_hosts(list));
  HETQ_TRY(spend(names.size()));
  return names;
}

Status HostBudget::spend(size_t names) {
  constexpr size_t kMaxNames = 10 * kMaxHosts;
  spent_ += names;
  if (spent_ <= kMaxNames) return {};
  return bad_input(
      fmt::format("the lists of hosts, their settings and their files come to more than {} names",
                  kMaxNames),
      "Check their ranges.");
}

std::string fold_hosts(const Strings& names) {
  std::vector<Numbered> hosts(names.begin(), names.end());
  std::ranges::sort(hosts, {}, &Numbered::key);
  keep_first_of_each(hosts, &Numbered::key);
  Strings groups;
  for (size_t begin = 0, end = 0; begin < hosts.size(); begin = end) {
    end = begin + 1;
    const Numbered& head = hosts[begin];
    while (!head.digits.empty() && end < hosts.size() && hosts[end].prefix == head.prefix) ++end;
    if (end == begin + 1) {
      groups.push_back(fmt::format("{}{}", head.prefix, head.digits));
      continue;
    }
    Strings ranges;
    for (size_t first = begin, last = begin; first < end; first = ++last) {
      while (last + 1 < end && continues(hosts[first], hosts[last], hosts[last + 1])) ++last;
      ranges.emplace_back(hosts[first].digits);
      if (last > first) ranges.back() += fmt::format("-{}", hosts[last].digits);
    }
    groups.push_back(fmt::format("{}[{}]", head.prefix, join(ranges, ",")));
  }
  return join(groups, ",");
}

}  // namespace hetq
