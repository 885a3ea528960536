// How fast one application runs on each GPU model, and when one finish is clearly later than
// another.
#pragma once

#include <cmath>

#include "model/gpu.hpp"

namespace hetq {

struct Pace {
  /// Run times on these models are in the ratio of these numbers.
  std::vector<std::pair<const GpuModel*, double>> slowdowns;
  bool is_assumed = false;  ///< From data sheets, not from runs.

  [[nodiscard]] std::optional<double> on(const GpuModel* model) const {
    for (const auto& [known, slowdown] : slowdowns) {
      if (known == model) return slowdown;
    }
    return std::nullopt;
  }
};

inline double seconds_in(Duration length) { return static_cast<double>(length.count()); }

inline Duration scaled(Duration length, double factor) {
  return Duration(std::llround(std::min(seconds_in(length) * factor, seconds_in(kForever))));
}

/// What a job can expect of one GPU model.
struct Prospect {
  std::optional<Duration> wait;  ///< Unset where unknown, as is the next.
  std::optional<Duration> length;
  std::optional<Duration> all_done{};  ///< For an array: until its last task would end on this one.
};

enum class Verdict { kKeep, kLater, kOverruns };

/// Leaves out the models on which the job would overrun `limit`, unless it would on all, and those
/// that finish clearly later than the best. What is unknown is kept, and counts against no other.
std::vector<Verdict> judge_prospects(const std::vector<Prospect>& prospects, Duration limit);

}  // namespace hetq
