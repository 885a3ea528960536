#include "cli/slurm/sacct_table.hpp"

#include <fmt/format.h>

namespace hetq::slurm {

void AccountingColumn::resize_by(std::string_view item) {
  constexpr int64_t kWidest = 10'000;
  width = static_cast<int>(
      std::clamp(to_integer(cut(item, '%').second).value_or(width), -kWidest, kWidest));
}

AccountingTable::AccountingTable(std::vector<AccountingColumn> columns, const Arguments& arguments)
    : columns_(std::move(columns)), trailing_(!arguments.has("parsable2")) {
  if (arguments.has("parsable") || arguments.has("parsable2"))
    delimiter_ = arguments.has("delimiter") ? arguments.value("delimiter") : "|";
  if (arguments.has("noheader")) return;
  Strings titles;
  Strings rules;
  for (const AccountingColumn& column : columns_) {
    titles.push_back(column.title);
    rules.emplace_back(static_cast<size_t>(std::abs(column.width)), '-');
  }
  add_line(titles, false);
  if (delimiter_.empty()) add_line(rules, false);
}

void AccountingTable::add(const Strings& cells) { add_line(cells, true); }

void AccountingTable::add_line(const Strings& cells, bool mark_cuts) {
  for (size_t i = 0; i < cells.size(); ++i) {
    std::string cell = printable(cells[i]);
    if (!delimiter_.empty()) {
      text_.append(cell).append(trailing_ || i + 1 < cells.size() ? delimiter_ : "");
      continue;
    }
    const auto width = static_cast<size_t>(std::abs(columns_[i].width));
    if (width > 0 && cell.size() > width)
      cell = mark_cuts ? cell.substr(0, width - 1) + "+" : cell.substr(0, width);
    text_ += columns_[i].width < 0 ? fmt::format("{:<{}} ", cell, width)
                                   : fmt::format("{:>{}} ", cell, width);
  }
  text_ += '\n';
}

}  // namespace hetq::slurm
