// Sizes and times, spelled as Slurm spells them.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/error.hpp"

namespace hetq {

class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(int64_t count) : count_(count) {}
  static constexpr Bytes mib(int64_t count) { return Bytes(count * kMib); }
  static constexpr Bytes gib(int64_t count) { return mib(count * 1024); }

  [[nodiscard]] constexpr int64_t count() const { return count_; }
  [[nodiscard]] constexpr int64_t in_mib() const { return count_ / kMib; }
  [[nodiscard]] constexpr double in_gib() const { return static_cast<double>(in_mib()) / 1024; }

  constexpr auto operator<=>(const Bytes&) const = default;
  constexpr Bytes operator+(Bytes other) const { return Bytes(count_ + other.count_); }
  constexpr Bytes operator-(Bytes other) const { return Bytes(count_ - other.count_); }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  constexpr Bytes operator*(int64_t factor) const { return Bytes(count_ * factor); }
  constexpr int64_t operator/(Bytes other) const { return count_ / other.count_; }

 private:
  static constexpr int64_t kMib = int64_t{1024} * 1024;
  int64_t count_ = 0;
};

using Duration = std::chrono::seconds;
using Time = std::chrono::sys_seconds;

/// A time limit of "UNLIMITED". It is longer than any that can be written, yet safe to add to.
inline constexpr Duration kForever = std::chrono::years(100'000);

/// "64G", "1T", "512": a whole number of MiB, or of K, M, G or T with an optional B.
Result<Bytes> parse_memory(std::string_view text);
/// The shortest spelling that parse_memory reads back.
std::string memory_flag(Bytes size);
/// "62.5 GiB".
std::string memory_words(Bytes size);

/// M, M:S, H:M:S, D-H, D-H:M, D-H:M:S or UNLIMITED.
Result<Duration> parse_duration(std::string_view text);
/// As Slurm reads a limit: rounded up to whole minutes, and 0 means none.
Result<Duration> parse_time_limit(std::string_view text);
/// "2-00:00:00".
std::string duration_flag(Duration length);
/// "2 days", "1 h 10", "25 min".
std::string duration_words(Duration length);

}  // namespace hetq
