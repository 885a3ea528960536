#include "slurmtext/table.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

constexpr size_t kMostTitleLines = 100;
constexpr size_t kMostColumns = 1000;

std::string column_name(std::string_view text) {
  std::string name = lower(text);
  std::erase_if(name, is_space);
  return name;
}

}  // namespace

Result<Table> Table::open(std::string_view text, std::string_view file,
                          std::span<const std::string_view> known) {
  if (has_utf16_bom(text))
    return at(std::string(file), bad_input("the file is in UTF-16", "Save it as UTF-8."));
  Table table;
  table.rest_ = without_bom(text);
  table.file_ = file;
  while (!table.rest_.empty() && table.line_ < kMostTitleLines) {
    table.header_ = table.take_line();
    for (const char* separator : {"|#", "|", "\t", ";", ","}) {
      table.separator_ = separator;
      table.cut_cells(table.header_);
      // `sacct -p` ends each line with the separator, and spreadsheets pad short rows.
      while (!table.cells_.empty() && table.cell(table.cells_.size() - 1).empty())
        table.cells_.pop_back();
      table.columns_.clear();
      table.keys_.clear();
      for (size_t i = 0; i < table.cells_.size(); ++i)
        table.keys_.push_back(column_name(table.columns_.emplace_back(lower(table.cell(i)))));
      const auto is_there = [&](std::string_view name) { return table.column(name).has_value(); };
      if (table.columns_.size() < 2 || std::ranges::none_of(known, is_there)) continue;
      if (table.columns_.size() <= kMostColumns) return table;
      return at(table.place(),
                bad_input(fmt::format("there are more than {} columns", kMostColumns),
                          "Keep those that hetq reads."));
    }
  }
  return at(std::string(file),
            bad_input(fmt::format("there is no header line with a column {}", known.front()), ""));
}

std::optional<size_t> Table::column(std::string_view name) const {
  const auto found = std::ranges::find(keys_, column_name(name));
  return found != keys_.end() ? std::optional<size_t>(found - keys_.begin()) : std::nullopt;
}

std::string_view Table::take_line() {
  ++line_;
  auto [line, rest] = cut(rest_, '\n');
  const size_t carriage_return = line.find('\r');
  if (carriage_return != std::string_view::npos && carriage_return + 1 < line.size())
    std::tie(line, rest) = cut(rest_, '\r');
  rest_ = rest;
  return line;
}

void Table::cut_cells(std::string_view row) {
  cells_.clear();
  while (true) {
    size_t from = 0;
    if (const std::string_view cell = trim(row); cell.starts_with('"')) {
      from = static_cast<size_t>(cell.data() - row.data());
      do {  // Inside quotes, a doubled one stands for itself.
        const size_t quote = row.find('"', from + 1);
        from = quote == std::string_view::npos ? 0 : quote + 1;
      } while (from > 0 && row.substr(from).starts_with('"'));
    }
    const size_t end = cells_.size() < kMostColumns ? row.find(separator_, from) : SIZE_MAX;
    cells_.push_back(row.substr(0, end));
    if (end == std::string_view::npos) return;
    row.remove_prefix(end + separator_.size());
  }
}

bool Table::next() {
  while (!rest_.empty()) {
    const std::string_view row = take_line();
    if (row == header_ || trim(row) == "```") continue;
    cut_cells(row);
    while (cells_.size() > columns_.size() && cell(cells_.size() - 1).empty()) cells_.pop_back();
    if (std::ranges::all_of(cells_, [](std::string_view each) { return trim(each).empty(); }))
      continue;
    if (overflow_ && cells_.size() > columns_.size()) {
      const auto first = cells_.begin() + static_cast<ptrdiff_t>(*overflow_);
      const auto last = first + static_cast<ptrdiff_t>(cells_.size() - columns_.size());
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): both are views of one row.
      *first = {first->data(), last->data() + last->size()};
      cells_.erase(first + 1, last + 1);
    }
    return true;
  }
  return false;
}

std::string_view Table::cell(std::optional<size_t> column) const {
  const std::string_view text = column && *column < cells_.size() ? trim(cells_[*column]) : "";
  const bool quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');
  return quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

std::string Table::place() const { return fmt::format("{}:{}", file_, line_); }

}  // namespace hetq
