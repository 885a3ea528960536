#include "slurmtext/bare_sacct.hpp"

#include "model/units.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/record.hpp"

namespace hetq {
namespace {

using Cells = std::vector<std::string_view>;

constexpr size_t kMostRows = 200;
constexpr size_t kMostBareColumns = 200;

/// The first rows that are jobs, not steps, by column.
std::vector<Cells> first_columns(std::string_view text) {
  std::vector<Cells> columns;
  for (size_t seen = 0; seen < kMostRows && !text.empty(); ++seen, text = cut(text, '\n').second) {
    const Cells row = split(trim(cut(text, '\n').first), '|');
    if (row.size() > kMostBareColumns || row[0].empty() || !is_digit(row[0][0]) ||
        row[0].contains("."))
      continue;
    if (columns.empty()) columns.resize(row.size());
    for (size_t i = 0; i < row.size() && row.size() == columns.size(); ++i)
      columns[i].push_back(row[i]);
  }
  return columns;
}

std::optional<Time> moment_in(std::string_view cell) {
  return cell.contains("T") ? parse_time(cell) : std::nullopt;
}

/// Whether the test holds for each cell that has a value, and one has.
template <typename Test>
bool holds_throughout(const Cells& column, Test test) {
  const auto is_blank = [](std::string_view cell) { return cell.empty() || is_nothing(cell); };
  return !std::ranges::all_of(column, is_blank) &&
         std::ranges::all_of(column,
                             [&](std::string_view cell) { return is_blank(cell) || test(cell); });
}

/// Whether `lengths` gives the time between the two, and that is not always nothing.
bool spans(const Cells& starts, const Cells& ends, const Cells& lengths) {
  bool proven = false;
  for (size_t row = 0; row < starts.size(); ++row) {
    const auto start = moment_in(starts[row]);
    const auto end = moment_in(ends[row]);
    if (!start || !end) continue;
    const bool in_seconds = to_integer(lengths[row]) == (*end - *start).count();
    if (!in_seconds &&
        !(lengths[row].contains(":") && parse_duration(lengths[row]) == *end - *start))
      return false;
    proven |= *end > *start;
  }
  return proven;
}

}  // namespace

std::string infer_sacct_header(std::string_view text) {
  constexpr size_t kMostTimes = 4;
  const std::vector<Cells> columns = first_columns(text);
  Strings names(columns.size(), "-");
  std::vector<size_t> times;
  const auto name_once = [&](size_t column, const char* name) {
    if (!contains(names, name)) names[column] = name;
  };
  const auto is_state = [](std::string_view cell) {
    const std::string_view word = cut(cell, ' ').first;
    return word.size() > 5 && word == upper(word) && std::ranges::none_of(word, is_digit);
  };
  for (size_t i = 1; i < columns.size(); ++i) {
    if (holds_throughout(columns[i], moment_in)) times.push_back(i);
    if (holds_throughout(columns[i], is_state)) name_once(i, "State");
    if (holds_throughout(columns[i], [](std::string_view cell) { return cell.contains("cpu="); }))
      name_once(i, "ReqTRES");
  }
  if (times.size() > kMostTimes) return "";
  for (const size_t start : times) {
    for (const size_t end : times) {
      const auto proves = [&](const Cells& lengths) {
        return spans(columns[start], columns[end], lengths);
      };
      if (std::ranges::none_of(columns, proves)) continue;
      names[0] = "JobID";
      names[start] = "Start";
      names[end] = "End";
      // Of submission and eligibility, the first is never the later.
      std::erase_if(times, [&](size_t column) { return names[column] != "-"; });
      if (!times.empty())
        names[std::ranges::min(times, {}, [&](size_t column) { return columns[column]; })] =
            "Submit";
      return join(names, "|") + "\n";
    }
  }
  return "";
}

}  // namespace hetq
