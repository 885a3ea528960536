#include "slurmtext/sheet_times.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ctime>

namespace hetq {
namespace {

/// Days since the end of 1899, for the years 2000 to 2099.
std::optional<Time> from_day_count(std::string cell) {
  constexpr double kDaysTo1970 = 25'569;
  std::ranges::replace(cell, ',', '.');
  const auto days = to_number(cell);
  if (!(days >= 36'526 && days < 73'051)) return std::nullopt;
  return Time(Duration(std::llround((*days - kDaysTo1970) * 86'400)));
}

std::optional<Time> from_calendar(const std::string& cell, const char* date_format) {
  std::tm date{};
  const char* rest = strptime(cell.c_str(), date_format, &date);
  if (rest == nullptr || date.tm_year < 70) return std::nullopt;
  for (const char* clock : {" %T", " %R", " %I:%M:%S %p", " %I:%M %p", ""}) {
    std::tm moment = date;
    if (const char* end = strptime(rest, clock, &moment); end != nullptr && *end == '\0')
      return Time(Duration(timegm(&moment)));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Time> sheet_time(std::string_view cell, TimeStyle style) {
  if (style == TimeStyle::kSlurm) return std::nullopt;
  const std::string text(cell);
  if (style == TimeStyle::kDayCount) return from_day_count(text);
  const bool day_first = style == TimeStyle::kDayFirst;
  for (const char* format :
       {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y",
        day_first ? "%d/%m/%Y" : "%m/%d/%Y", day_first ? "%d/%m/%y" : "%m/%d/%y",
        day_first ? "%d-%m-%Y" : "%m-%d-%Y"}) {
    if (const auto time = from_calendar(text, format)) return time;
  }
  return std::nullopt;
}

Result<TimeStyle> time_style_of(Table table, const std::vector<size_t>& columns) {
  using enum TimeStyle;
  Result<TimeStyle> style = kSlurm;
  while (table.next()) {
    for (const size_t column : columns) {
      const std::string_view cell = table.cell(column);
      const bool is_day_count = sheet_time(cell, kDayCount).has_value();
      if (to_integer(cell) ? !is_day_count : cell.find('T') == 10) return style;
      if (is_day_count && !to_integer(cell)) return kDayCount;
      const auto day_first = sheet_time(cell, kDayFirst);
      const auto month_first = sheet_time(cell, kMonthFirst);
      if (day_first.has_value() != month_first.has_value())
        return day_first ? kDayFirst : kMonthFirst;
      if (!day_first || !style) continue;
      style = kDayFirst;
      if (day_first != month_first)
        style = at(table.place(),
                   bad_input(fmt::format(
                                 "no date shows whether '{}' has the day or the month first", cell),
                             "Save the times with the year first, as in 2027-01-31 16:00."));
    }
  }
  return style;
}

}  // namespace hetq
