// Replays a trace under several scenarios, or scores forecasts on it.
#pragma once

#include "app/target.hpp"
#include "forecast/backtest.hpp"
#include "forecast/replay.hpp"

namespace hetq {

struct SimulateOptions {
  std::string trace_path;
  std::string speeds_path;
  std::vector<Strategy> strategies = {Strategy::kAsAsked};
  Strings additions;  ///< Each is a scenario with more GPUs: "h200:8".
  bool backtest = false;
  /// Told what is being done, and the share of all that is done.
  std::function<void(const std::string&, double)> progress;
};

struct Scenario {
  std::string name;
  Strategy strategy = Strategy::kAsAsked;
  Replay replay;
  Strings never_run{};  ///< Their ids.
};

struct Simulation {
  std::string trace;
  size_t rows = 0;  ///< The jobs that were read.
  Time first_submitted;
  std::optional<double> recorded_mean_wait;
  std::vector<size_t> unreadable_lines;
  size_t unfinished = 0;
  std::vector<Scenario> scenarios;  ///< For each target and addition, each strategy.
  std::optional<Backtest> backtest;
  Strings warnings;
};

Result<Strategy> parse_strategy(std::string_view word);
std::string_view strategy_word(Strategy strategy);

Result<Simulation> simulate(const SimulateOptions& options, std::vector<Target>& targets);

}  // namespace hetq
