// Calls to nvidia-smi, and its tables.
#pragma once

#include <map>

#include "sys/process.hpp"

namespace hetq {

/// With a time-out, since a driver can hang.
Command nvidia_smi(Strings arguments);

/// One line of a table made with --format=csv. It points into the table's text.
struct SmiRow {
  std::string_view line;
  std::map<std::string_view, std::string_view> cells;  ///< By title, without its unit.

  [[nodiscard]] std::string_view cell(std::string_view title) const;
  /// From "81559 MiB".
  [[nodiscard]] std::optional<Bytes> size(std::string_view title) const;
};

std::vector<SmiRow> smi_rows(std::string_view table);

/// The UUID of each card in a --query-gpu table, which is in the order of their numbers.
Strings nvidia_cards(std::string_view table);

}  // namespace hetq
