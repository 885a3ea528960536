#include "model/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <charconv>
#include <cmath>
#include <numeric>
#include <unordered_set>

namespace hetq {
namespace {

char lower_char(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(), lower_char);
  return out;
}

bool has_utf16_bom(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

bool same_key(std::string_view a, std::string_view b) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the sizes are equal.
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = is_letter(c) ? static_cast<char>(c & ~' ') : c;
  return result;
}

std::string_view without_bom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  pieces.push_back(text);
  return pieces;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  return split(text, std::string_view(&separator, 1));
}

Strings split_list(std::string_view text) {
  Strings items;
  int depth = 0;
  size_t first = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : ',';
    if (c == '(' || c == '[') ++depth;
    if (c == ')' || c == ']') --depth;
    if (c != ',' || (depth > 0 && i < text.size())) continue;
    const std::string_view item = trim(text.substr(first, i - first));
    if (!item.empty()) items.emplace_back(item);
    first = i + 1;
  }
  return items;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const size_t position = text.find(separator);
  if (position == std::string_view::npos) return {text, {}};
  return {text.substr(0, position), text.substr(position + 1)};
}

std::string_view property(std::string_view text, std::string_view key, char separator) {
  for (const std::string_view line : split(text, '\n')) {
    const auto [name, value] = cut(line, separator);
    if (trim(name) == key) return trim(value);
  }
  return "";
}

Strings name_tokens(std::string_view text) {
  Strings tokens;
  char previous = ' ';
  for (const char c : text) {
    const bool continues =
        (is_digit(c) && is_digit(previous)) || (is_letter(c) && is_letter(previous));
    previous = c;
    if (!is_digit(c) && !is_letter(c)) continue;
    if (!continues) tokens.emplace_back();
    tokens.back() += lower_char(c);
  }
  return tokens;
}

std::string join(const Strings& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string in_words(const Strings& parts, std::string_view conjunction) {
  if (parts.size() < 2) return join(parts, "");
  return fmt::format("{} {} {}", fmt::join(parts.begin(), parts.end() - 1, ", "), conjunction,
                     parts.back());
}

Strings abridged(const Strings& names, ptrdiff_t most, ptrdiff_t shown) {
  if (std::ssize(names) <= most) return names;
  Strings few(names.begin(), names.begin() + shown);
  few.push_back(fmt::format("{} more", std::ssize(names) - shown));
  return few;
}

void add_all_unique(Strings& list, const Strings& more) {
  if (more.empty() || list == more) return;
  list.reserve(list.size() + more.size());  // So that the views stay good.
  std::unordered_set<std::string_view> seen(list.begin(), list.end());
  for (const std::string& each : more) {
    if (seen.insert(each).second) list.push_back(each);
  }
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<int64_t> to_integer(std::string_view text) { return parse_whole<int64_t>(text); }

std::optional<double> to_number(std::string_view text) {
  const auto number = parse_whole<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  const auto same = [&](size_t i, size_t j) {
    return lower_char(a[i - 1]) == lower_char(b[j - 1]);
  };
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string suggest(std::string_view name, const Strings& known, std::string otherwise) {
  const std::string* nearest = nullptr;
  size_t best = std::clamp<size_t>(name.size() / 3, 1, 4) + 1;
  for (const std::string& candidate : known) {
    if (name.size() > candidate.size() + best) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance >= best) continue;
    best = distance;
    nearest = &candidate;
  }
  return nearest != nullptr ? fmt::format("Did you mean '{}'?", *nearest) : std::move(otherwise);
}

std::string listing(std::string_view what, const Strings& known) {
  constexpr ptrdiff_t kMost = 24;
  if (known.empty()) return fmt::format("There are no {}.", what);
  return fmt::format("The {} are: {}.", what, join(abridged(known, kMost, kMost), ", "));
}

std::string shell_quote(std::string_view word) {
  const auto safe = [](char c) {
    return is_letter(c) || is_digit(c) || contains(std::string_view("-_=+:,./@%"), c);
  };
  if (!word.empty() && std::ranges::all_of(word, safe)) return std::string(word);
  // --flag='value' reads better than '--flag=value'.
  const auto [flag, value] = cut(word, '=');
  const bool split_flag =
      flag.starts_with("--") && flag.size() < word.size() && std::ranges::all_of(flag, safe);
  std::string out = split_flag ? fmt::format("{}='", flag) : "'";
  for (const char c : split_flag ? value : word) {
    out += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
  }
  return out + "'";
}

std::string shell_line(const Strings& words) {
  Strings quoted;
  for (const std::string& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

std::string printable(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool c1_control =
        byte == 0xC2 && i + 1 < text.size() && static_cast<unsigned char>(text[i + 1]) < 0xA0;
    if (c1_control) ++i;
    out += byte < 0x20 || byte == 0x7F || c1_control ? '?' : text[i];
  }
  return out;
}

std::string lookalike_remedy(std::string_view line) {
  if (trim(line).contains("\r"))
    return "Its lines end with a bare carriage return: save it with Unix line ends.";
  if (line.contains("\u00A0")) return "Replace the no-break space with a plain one.";
  if (line.contains("\u2013") || line.contains("\u2014"))
    return "Replace the long dash with hyphens.";
  for (const std::string_view quote : {"\u2018", "\u2019", "\u201C", "\u201D"}) {
    if (line.contains(quote)) return "Replace the curly quotes with straight ones.";
  }
  return "";
}

size_t display_width(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(
      text, [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80U; }));
}

}  // namespace hetq
