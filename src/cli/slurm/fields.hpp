// The tables from which squeue and sinfo print.
#pragma once

#include <fmt/format.h>

#include <array>

#include "cli/slurm/command.hpp"
#include "slurmtext/columns.hpp"

namespace hetq::slurm {

template <typename Row>
struct Field {
  char letter = 0;         ///< For -o.
  std::string_view names;  ///< For -O, in lower case, with spaces between.
  std::string_view title;
  std::string (*value)(const Row&) = nullptr;
};

/// The one of -o and -O that was given last, else `usual`.
inline OutputFormat chosen_format(const Arguments& arguments, std::string_view usual) {
  const Setting* brief = find_setting(arguments.settings, "format");
  const Setting* named = find_setting(arguments.settings, "Format");
  if (named != nullptr && (brief == nullptr || named > brief))
    return parse_long_format(named->value);
  return parse_short_format(brief != nullptr ? brief->value : usual);
}

template <typename Row, size_t Count>
Result<const Field<Row>*> find_field(const std::array<Field<Row>, Count>& table,
                                     std::string_view name, std::string_view kind) {
  for (const Field<Row>& field : table) {
    if (name.size() == 1 ? field.letter == name[0] : contains(split(field.names, ' '), name))
      return &field;
  }
  return bad_input(fmt::format("Invalid {} format specification: {}", kind, name), "");
}

/// Orders rows by a list such as "P,-t". Values that are numbers compare as numbers.
template <typename Row, size_t Count>
Status sort_rows(std::vector<const Row*>& rows, const std::array<Field<Row>, Count>& table,
                 const std::string& keys) {
  Strings items = split_list(keys);
  std::ranges::reverse(items);
  for (const std::string& key : items) {
    const std::string name = key.substr(std::min(key.find_first_not_of("+-#"), key.size()));
    const Field<Row>* field =
        HETQ_TRY(find_field(table, name.size() == 1 ? name : lower(name), "sort"));
    std::vector<std::pair<std::pair<double, std::string>, const Row*>> keyed;
    for (const Row* row : rows) {
      std::string text = field->value(*row);
      std::erase(text, '[');  // A range of nodes stands where its first would.
      const auto length =
          text.contains(":") ? parse_duration(text).value_or(Duration(0)) : Duration(0);
      const double number =
          to_number(cut(text, '_').first).value_or(static_cast<double>(length.count()));
      keyed.emplace_back(std::pair(number, number != 0 ? "" : std::move(text)), row);
    }
    std::ranges::stable_sort(keyed, [&](auto& a, auto& b) {
      return key.starts_with('-') ? b.first < a.first : a.first < b.first;
    });
    std::ranges::transform(keyed, rows.begin(), [](auto& each) { return each.second; });
  }
  return {};
}

template <typename Row, size_t Count>
Result<std::string> render(OutputFormat format, const std::array<Field<Row>, Count>& table,
                           const std::vector<const Row*>& rows, const Arguments& arguments,
                           std::string_view kind) {
  constexpr size_t kLeastFitted = 9;
  std::vector<const Field<Row>*> fields;
  Strings values;
  for (FormatColumn& column : format.columns) {
    fields.push_back(HETQ_TRY(find_field(table, column.field, kind)));
    values.emplace_back(fields.back()->title);
    if (!column.fitted) continue;
    column.width = kLeastFitted;
    for (const Row* row : rows)
      column.width = std::max(column.width, fields.back()->value(*row).size());
  }
  std::string text;
  if (!arguments.has("noheader"))
    text = (arguments.has("long") ? date_line() : "") + format.line(values);
  for (const Row* row : rows) {
    std::ranges::transform(fields, values.begin(), [&](auto* field) { return field->value(*row); });
    text += format.line(values);
  }
  return text;
}

}  // namespace hetq::slurm
