#include "model/units.hpp"

#include <fmt/format.h>

#include "model/text.hpp"

namespace hetq {
namespace {

constexpr int64_t kMinute = 60;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;

}  // namespace

Result<Bytes> parse_memory(std::string_view text) {
  constexpr int64_t kLargestMib = int64_t{1} << 40;
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto number = to_integer(text.substr(0, digits));
  std::string unit = lower(text.substr(digits));
  if (unit.size() == 2 && unit[1] == 'b') unit.pop_back();
  if (number && *number <= kLargestMib) {
    int64_t mib = kLargestMib + 1;
    if (unit == "k") mib = (*number + 1023) / 1024;
    if (unit == "m" || unit.empty()) mib = *number;
    if (unit == "g") mib = *number << 10;
    if (unit == "t") mib = *number << 20;
    if (mib <= kLargestMib) return Bytes::mib(mib);
  }
  return bad_input(fmt::format("'{}' is not an amount of memory", text),
                   "Write a whole number with K, M, G or T, such as 64G or 1500M.");
}

std::string memory_flag(Bytes size) {
  const int64_t mib = size.in_mib();
  if (mib == 0) return "0";
  return mib % 1024 == 0 ? fmt::format("{}G", mib / 1024) : fmt::format("{}M", mib);
}

std::string memory_words(Bytes size) {
  const int64_t mib = size.in_mib();
  if (mib < 1024) return fmt::format("{} MiB", mib);
  const int64_t tenths = mib * 10 / 1024;
  if (tenths >= 1000 || tenths % 10 == 0) return fmt::format("{} GiB", tenths / 10);
  return fmt::format("{}.{} GiB", tenths / 10, tenths % 10);
}

Result<Duration> parse_duration(std::string_view text) {
  const std::string word = text.empty() || is_digit(text[0]) ? "" : lower(text);
  if (word == "unlimited" || word == "infinite" || word == "-1") return kForever;
  const auto malformed = [&] {
    return bad_input(fmt::format("'{}' is not a length of time", text),
                     "Write minutes, H:MM:SS or D-HH:MM:SS, such as 30, 4:00:00 or 2-00:00:00.");
  };
  const bool has_days = text.contains("-");
  const auto [days, clock] = cut(text, '-');
  std::vector<std::string_view> fields = split(has_days ? clock : text, ':');
  if (fields.size() > 3) return malformed();
  std::vector<int64_t> units = {kHour, kMinute, 1};
  if (has_days) {
    if (clock.empty()) fields.clear();
    fields.insert(fields.begin(), days);
    units.insert(units.begin(), kDay);
  } else if (fields.size() < 3) {
    units.erase(units.begin());
  }
  Duration total{0};
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto number = to_integer(fields[i]);
    if (!number || !is_digit(fields[i][0]) || *number > INT32_MAX) return malformed();
    total += Duration(*number * units[i]);
  }
  return std::min(total, kForever);
}

Result<Duration> parse_time_limit(std::string_view text) {
  const Duration length = HETQ_TRY(parse_duration(text));
  if (length == Duration::zero() || length == kForever) return kForever;
  return std::chrono::ceil<std::chrono::minutes>(length);
}

std::string duration_flag(Duration length) {
  if (length >= kForever) return "UNLIMITED";
  const int64_t s = length.count();
  const std::string clock =
      fmt::format("{:02}:{:02}:{:02}", s % kDay / kHour, s % kHour / kMinute, s % kMinute);
  return s >= kDay ? fmt::format("{}-{}", s / kDay, clock) : clock;
}

std::string duration_words(Duration length) {
  if (length >= kForever) return "unlimited";
  const int64_t s = length.count();
  if (s < kMinute) return fmt::format("{} s", s);
  if (s < kHour) return fmt::format("{} min", s / kMinute);
  if (s % kDay == 0) return counted(s / kDay, "day");
  const int64_t minutes = s % kHour / kMinute;
  if (minutes == 0) return fmt::format("{} h", s / kHour);
  return fmt::format("{} h {:02}", s / kHour, minutes);
}

}  // namespace hetq
