#include "site/markdown.hpp"

#include <fmt/format.h>

#include <numeric>

namespace hetq::markdown {

std::string text(std::string_view plain) {
  std::string spaced(trim(plain));
  std::ranges::replace_if(spaced, is_space, ' ');
  std::string out;
  for (const char c : printable(spaced)) {
    // The two dialects escape different characters with a backslash, but both know entities.
    const bool opens_block = out.empty() && contains(std::string_view("#+-:="), c);
    const bool special = contains(std::string_view("\\`*_{}[]<>&|~$"), c) || opens_block;
    out += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return out;
}

std::string code(std::string_view plain) {
  if (plain.empty()) return "";
  const std::string shown = printable(plain);
  if (shown.find_first_of("`|\\") == std::string::npos) return "`" + shown + "`";
  return "<code>" + text(plain) + "</code>";
}

std::string codes(const Strings& items) {
  Strings parts;
  for (const std::string& item : items) parts.push_back(code(item));
  return join(parts, ", ");
}

std::string block(std::string_view language, std::string_view content) {
  std::string fence = "```";
  while (content.contains(fence)) fence += '`';
  return fmt::format("{0}{1}\n{2}\n{0}\n\n", fence, language, content);
}

std::string table(const Strings& titles, const std::vector<Strings>& rows) {
  if (rows.empty()) return "";
  std::vector<size_t> filled(titles.size());
  std::iota(filled.begin(), filled.end(), 0);
  std::erase_if(filled, [&](size_t column) {
    return std::ranges::all_of(rows, [&](const Strings& row) { return row[column].empty(); });
  });
  const auto line = [&](const Strings& cells) {
    std::string out = "|";
    for (const size_t column : filled) out += " " + cells[column] + " |";
    return out + "\n";
  };
  std::string out = line(titles) + line(Strings(titles.size(), "---"));
  for (const Strings& row : rows) out += line(row);
  return out + "\n";
}

std::string section(std::string_view title, const std::string& body) {
  return body.empty() ? "" : fmt::format("## {}\n\n{}", title, body);
}

}  // namespace hetq::markdown
