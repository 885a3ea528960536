#include "site/nvidia_smi.hpp"

#include "sys/host.hpp"

namespace hetq {

Command nvidia_smi(Strings arguments) {
  constexpr Duration kDriverTimeout{20};
  arguments.insert(arguments.begin(), "nvidia-smi");
  return {std::move(arguments), current_environment(), "", kDriverTimeout};
}

std::string_view SmiRow::cell(std::string_view title) const {
  const auto found = cells.find(title);
  return found != cells.end() ? found->second : "";
}

std::optional<Bytes> SmiRow::size(std::string_view title) const {
  const auto mib = to_integer(cut(cell(title), ' ').first);
  return mib ? std::optional(Bytes::mib(*mib)) : std::nullopt;
}

std::vector<SmiRow> smi_rows(std::string_view table) {
  const auto lines = split(trim(table), '\n');
  const auto titles = split(lines.front(), ',');
  std::vector<SmiRow> rows;
  for (size_t line = 1; line < lines.size(); ++line) {
    SmiRow& row = rows.emplace_back(SmiRow{trim(lines[line])});
    const auto cells = split(row.line, ',');
    for (size_t i = 0; i < std::min(titles.size(), cells.size()); ++i)
      row.cells.emplace(cut(trim(titles[i]), ' ').first, trim(cells[i]));
  }
  return rows;
}

Strings nvidia_cards(std::string_view table) {
  Strings cards;
  for (const SmiRow& row : smi_rows(table)) cards.emplace_back(row.cell("uuid"));
  return cards;
}

}  // namespace hetq
