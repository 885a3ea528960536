#include <fmt/format.h>

#include <array>
#include <ctime>

#include "sys/host.hpp"

namespace hetq {
namespace {

std::optional<Duration> read_offset(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, int>>(
      {{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}});
  if (text.empty()) return Duration(0);
  const size_t digits = std::min(text.find_first_not_of("0123456789", 1), text.size());
  const auto count = to_integer(text.substr(1, digits - 1));
  if (!count || *count > INT32_MAX || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  for (const auto& [name, seconds] : kUnits) {
    if (name.starts_with(trim(text.substr(digits))))
      return Duration(*count * seconds * (text[0] == '-' ? -1 : 1));
  }
  return std::nullopt;
}

std::optional<Time> read_calendar(const std::string& text, Time now, bool past) {
  constexpr auto kDates =
      std::to_array<std::string_view>({"%Y-%m-%d", "%m/%d/%y", "%m/%d", "%m.%d.%y", "%m%d%y", ""});
  constexpr auto kClocks =
      std::to_array<std::string_view>({"%H:%M:%S", "%H:%M", "%I:%M %p", "%I %p", ""});
  const time_t seconds = now.time_since_epoch().count();
  for (const std::string_view date : kDates) {
    for (const std::string_view clock : kClocks) {
      for (const std::string_view between : {"t", "-", " "}) {
        tm moment{};
        localtime_r(&seconds, &moment);
        moment.tm_hour = moment.tm_min = moment.tm_sec = 0;
        const std::string format =
            fmt::format("{}{}{}", date, date.empty() || clock.empty() ? "" : between, clock);
        const char* rest = strptime(text.c_str(), format.c_str(), &moment);
        if (rest == nullptr || *rest != '\0') continue;
        moment.tm_isdst = -1;
        if (tm today = moment; date.empty() && !past && mktime(&today) < seconds) ++moment.tm_mday;
        return Time(Duration(mktime(&moment)));
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Result<Time> parse_moment(std::string_view text, Time now, bool past) {
  constexpr auto kWords =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"noon", "12:00"},
                                                                    {"elevenses", "11:00"},
                                                                    {"fika", "15:00"},
                                                                    {"teatime", "16:00"},
                                                                    {"midnight", "0:00"}});
  std::string word = lower(trim(text));
  for (const auto& [name, clock] : kWords) {
    if (word == name) word = clock;
  }
  if (word == "today" || word == "tomorrow")
    word = format_time(now + std::chrono::days(word == "today" ? 0 : 1), "%F");
  if (word.starts_with("now")) {
    if (const auto offset = read_offset(word.substr(3))) return now + *offset;
  } else if (const auto moment = word.empty() ? std::nullopt : read_calendar(word, now, past)) {
    return *moment;
  }
  return bad_input(fmt::format("'{}' is not a time", text),
                   "Write it like 16:00, tomorrow, now+2hours or 2027-01-31T16:00.");
}

}  // namespace hetq
