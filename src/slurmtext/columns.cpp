#include "slurmtext/columns.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

/// Reads "[.][width]" off the front of `text`.
void read_width(std::string_view& text, FormatColumn& column) {
  constexpr int64_t kWidest = 10'000;
  column.right = text.starts_with('.');
  if (column.right || text.starts_with('-')) text.remove_prefix(1);
  column.fitted = text.starts_with('#');
  const size_t digits =
      column.fitted ? 1 : std::min(text.find_first_not_of("0123456789"), text.size());
  column.width =
      static_cast<size_t>(std::min(to_integer(text.substr(0, digits)).value_or(0), kWidest));
  text.remove_prefix(digits);
}

}  // namespace

std::string OutputFormat::line(const Strings& values) const {
  std::string text = prefix;
  for (size_t i = 0; i < columns.size(); ++i) {
    const FormatColumn& column = columns[i];
    const std::string value =
        printable(column.width > 0 ? values[i].substr(0, column.width) : values[i]);
    const size_t room = column.width - std::min(column.width, value.size());
    text.append(column.right ? room : 0, ' ')
        .append(value)
        .append(column.right ? 0 : room, ' ')
        .append(column.suffix);
  }
  return text + "\n";
}

OutputFormat parse_short_format(std::string_view text) {
  OutputFormat format;
  while (!text.empty()) {
    std::string& literal = format.columns.empty() ? format.prefix : format.columns.back().suffix;
    if (text[0] != '%' || text.starts_with("%%") || text.size() == 1) {
      literal += text[0];
      text.remove_prefix(text.starts_with("%%") ? 2 : 1);
      continue;
    }
    text.remove_prefix(1);
    FormatColumn& column = format.columns.emplace_back();
    read_width(text, column);
    column.field = text.substr(0, text == "all" ? text.size() : 1);
    text.remove_prefix(column.field.size());
  }
  return format;
}

OutputFormat parse_long_format(std::string_view text) {
  constexpr size_t kDefaultWidth = 20;
  OutputFormat format;
  for (const std::string_view item : split(text, ',')) {
    if (trim(item).empty()) continue;
    auto [name, rest] = cut(item, ':');
    FormatColumn column{lower(trim(name)), kDefaultWidth};
    if (item.contains(":")) read_width(rest, column);
    column.suffix = rest;
    format.columns.push_back(std::move(column));
  }
  return format;
}

std::string short_duration(Duration length) {
  std::string text = duration_flag(std::max(length, Duration(0)));
  if (text.starts_with("00:")) text.erase(0, 3);
  if (text.starts_with('0')) text.erase(0, 1);
  return text;
}

}  // namespace hetq
