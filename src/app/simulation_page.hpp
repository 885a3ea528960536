// A simulation as one HTML page that needs no script and no other file.
#pragma once

#include "app/simulate.hpp"

namespace hetq {

std::string simulation_page(const Simulation& simulation);

/// "64.9 s", "12.4 min", "3.1 h".
std::string mean_words(double seconds);
/// "41%", or empty.
std::string percent_words(std::optional<double> share);
/// The backtest's scores, in sentences.
Strings backtest_words(const Backtest& score);

}  // namespace hetq
