// The encoding of the local engine's messages and records, and of the built-in catalogue.
//
// A number is a zigzag varint. A text or a list is its length and then its items. A record is its
// size in four bytes and then its members in order: a reader leaves missing ones at their defaults
// and skips extra ones. The types alone decide how deep reading goes, and it never reserves more
// than the input can fill, because any user may send it to a daemon that runs as root.
#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "model/job.hpp"

namespace hetq::codec {

template <typename T>
struct Members;

/// Lists the members of a record `r`, in the order in which they are encoded.
#define HETQ_MEMBERS(Type, ...)                               \
  template <>                                                 \
  struct codec::Members<Type> {                               \
    static auto of(auto& r) { return std::tie(__VA_ARGS__); } \
  };

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

inline constexpr size_t kSizeBytes = 4;

class Writer {
 public:
  template <Number T>
  void put(T value) {
    const auto number = static_cast<int64_t>(value);
    uint64_t bits = (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63);
    for (; bits >= 0x80; bits >>= 7) bytes_.push_back(static_cast<char>(bits | 0x80));
    bytes_.push_back(static_cast<char>(bits));
  }
  void put(double value) { put(std::bit_cast<int64_t>(value)); }
  void put(Bytes size) { put(size.count()); }
  void put(const JobId& id) { put(id.text()); }
  void put(const std::string& text) {
    put(text.size());
    bytes_ += text;
  }
  template <typename Rep, typename Period>
  void put(std::chrono::duration<Rep, Period> length) {
    put(length.count());
  }
  void put(Time time) { put(time.time_since_epoch()); }
  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }
  template <typename T, typename = decltype(Members<T>::of(std::declval<T&>()))>
  void put(const T& record) {
    const size_t start = bytes_.size();
    bytes_.append(kSizeBytes, '\0');
    std::apply([this](const auto&... members) { (this->put(members), ...); },
               Members<T>::of(record));
    const size_t size = bytes_.size() - start - kSizeBytes;
    for (size_t i = 0; i < kSizeBytes; ++i) bytes_[start + i] = static_cast<char>(size >> (8 * i));
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool failed() const { return failed_; }

  template <Number T>
  void get(T& value) {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::string_view byte = take(1);
      if (byte.empty()) break;
      bits |= uint64_t{static_cast<uint8_t>(byte[0]) & 0x7FU} << shift;
      if ((byte[0] & 0x80) == 0) break;
    }
    value = static_cast<T>(static_cast<int64_t>(bits >> 1) ^ -static_cast<int64_t>(bits & 1));
  }
  void get(double& value) { value = std::bit_cast<double>(next<int64_t>()); }
  void get(Bytes& size) { size = Bytes(next<int64_t>()); }
  void get(JobId& id) { id = JobId(next<std::string>()); }
  void get(std::string& text) { text = take(next<size_t>()); }
  template <typename Rep, typename Period>
  void get(std::chrono::duration<Rep, Period>& length) {
    constexpr Rep kSafeToAdd = Rep{1} << 52;
    length = std::chrono::duration<Rep, Period>(std::clamp(next<Rep>(), -kSafeToAdd, kSafeToAdd));
  }
  void get(Time& time) { time = Time(next<Duration>()); }
  template <typename T>
  void get(std::optional<T>& value) {
    if (next<bool>()) get(value.emplace());
  }
  template <typename T>
  void get(std::vector<T>& items) {
    const auto count = next<size_t>();
    failed_ |= count > rest_.size() || count * sizeof(T) > room_;
    if (failed_) return;
    room_ -= count * sizeof(T);
    items.resize(count);
    for (T& item : items) get(item);
  }
  template <typename T, typename = decltype(Members<T>::of(std::declval<T&>()))>
  void get(T& record) {
    size_t size = 0;
    const std::string_view header = take(kSizeBytes);
    for (size_t i = 0; i < header.size(); ++i)
      size |= size_t{static_cast<uint8_t>(header[i])} << (8 * i);
    const std::string_view own = take(size);
    const std::string_view after = std::exchange(rest_, own);
    std::apply([this](auto&... members) { ((rest_.empty() ? void() : this->get(members)), ...); },
               Members<T>::of(record));
    rest_ = after;
  }

 private:
  template <typename T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  std::string_view take(size_t count) {
    failed_ |= count > rest_.size();
    if (failed_) return rest_ = {};
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view rest_;
  /// Bytes that lists may yet take up.
  size_t room_ = (size_t{16} << 20) + 8 * rest_.size();
  bool failed_ = false;
};

}  // namespace hetq::codec
