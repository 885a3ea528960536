// Tables with a header line, as `sacct -P` prints them and as spreadsheets save them.
#pragma once

#include <span>

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

/// Points into the text. Titles above the header, empty rows, a BOM and CRLF do not count.
class Table {
 public:
  /// The header is the first line that has one of the `known` columns, in any letter case, among
  /// at least two. Its separator is |, a tab, a semicolon or a comma.
  static Result<Table> open(std::string_view text, std::string_view file,
                            std::span<const std::string_view> known);

  /// In lower case.
  [[nodiscard]] const Strings& columns() const { return columns_; }
  /// Spaces do not count.
  [[nodiscard]] std::optional<size_t> column(std::string_view name) const;
  /// Where a row has too many cells, that column's text is taken to hold the separator.
  void let_overflow(size_t column) { overflow_ = column; }

  /// Moves to the next row. It returns false at the end.
  bool next();
  /// Whether the row has as many cells as the header.
  [[nodiscard]] bool complete() const { return cells_.size() == columns_.size(); }
  /// Trimmed and unquoted; empty where the row has none.
  [[nodiscard]] std::string_view cell(std::optional<size_t> column) const;
  [[nodiscard]] size_t line() const { return line_; }
  [[nodiscard]] std::string place() const;

 private:
  std::string_view take_line();
  void cut_cells(std::string_view row);

  std::string_view rest_;
  std::string_view file_;
  std::string_view header_;
  std::string separator_;
  Strings columns_;
  Strings keys_;
  std::optional<size_t> overflow_;
  std::vector<std::string_view> cells_;
  size_t line_ = 0;
};

}  // namespace hetq
