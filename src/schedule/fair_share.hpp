// Each user's recent use, and what it costs them in the queue.
#pragma once

#include <map>
#include <string>

#include "model/units.hpp"

namespace hetq {

/// Use that grows at some rate, and fades with a half-life.
struct FadingUse {
  double amount = 0;
  double rate = 0;
  Time since;

  [[nodiscard]] double at(Time now, Duration half_life) const;
  void add(double more, double more_rate, Time now, Duration half_life);
};

class FairShare {
 public:
  static constexpr Duration kHalfLife = std::chrono::days(7);
  static constexpr Duration kLongestPenalty = std::chrono::days(1);

  /// How fast a job uses the machine, in GPUs. CPUs count a little, for machines that have no GPU.
  static double rate_of(double gpus, int cpus);

  /// A job of that rate has started or, with a negative one, ended.
  void change_rate(const std::string& user, double rate, Time now);
  /// Use from the past, in GPU seconds.
  void charge(const std::string& user, double amount, Time when, Time now);
  /// How much longer than others the user must have waited to come first: their part of all use.
  [[nodiscard]] Duration penalty(const std::string& user, Time now) const;

 private:
  void add(const std::string& user, double amount, double rate, Time now);

  std::map<std::string, FadingUse> users_;
  FadingUse everyone_;
};

}  // namespace hetq
