// Within one pass: whether a job takes a free GPU, or waits for a faster one.
#pragma once

#include "schedule/discipline.hpp"

namespace hetq {

class ModelChoice {
 public:
  explicit ModelChoice(const Board& board) : board_(board) {}

  struct Outcome {
    const GpuModel* model = nullptr;  ///< Null where any will do.
    std::optional<Duration> wait;     ///< Set if that one is busy, and worth waiting for.
  };

  /// For the first of `jobs` like jobs. It takes a slower GPU if the last of them would gain by it.
  Outcome choose(const Terms& terms, size_t jobs);

 private:
  [[nodiscard]] std::optional<Duration> time_left(const Running& job) const;
  /// For each of the demand's GPUs of that model, ascending; kForever where unknown.
  [[nodiscard]] std::vector<Duration> times_until_free(const Demand& demand,
                                                       const GpuModel* model) const;

  const Board& board_;
  std::map<const GpuModel*, Duration> backlog_;  ///< The GPU time of those that wait for each.
};

}  // namespace hetq
