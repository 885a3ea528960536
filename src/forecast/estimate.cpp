#include "forecast/estimate.hpp"

#include <numbers>

namespace hetq {
namespace {

/// With nothing else to go by, a job uses any share of its limit, and one in eight all of it.
double share_of_limit(double chance) {
  constexpr double kEndEarly = 0.875;
  return std::min(1.0, chance / kEndEarly);
}

double seconds_from(const Spread& spread, double log, Duration limit) {
  return std::exp(log) * (spread.relative ? seconds_in(limit) : 1);
}

}  // namespace

uint64_t Random::next() {
  uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

double bell_quantile(double share) {
  return std::log(share / (1 - share)) * std::numbers::sqrt3 / std::numbers::pi;
}

Duration Estimate::draw(Random& random, double slowdown, Duration most, Duration elapsed) const {
  constexpr int kAttempts = 24;
  if (basis == Basis::kNothing) return most;
  if (elapsed >= most) return elapsed + Duration(1);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    auto circle = circles.begin();
    while (circle != circles.end() && random.uniform() > (*circle)->weight) ++circle;
    if (circle == circles.end() && limit >= kForever) --circle;
    double seconds = share_of_limit(random.uniform()) * seconds_in(limit);
    if (circles.empty() && pace && pace->is_assumed) seconds *= slowdown;
    if (circle != circles.end()) {
      const Spread& spread = **circle;
      const double log = spread.logs[random.below(spread.logs.size())];
      seconds = slowdown *
                seconds_from(spread, log + spread.blur * bell_quantile(random.uniform()), limit);
    }
    const Duration length = std::min(most, scaled(Duration(1), seconds));
    if (length > elapsed) return length;
  }
  // It has outlasted all that is known, and is as likely as not to run as long again.
  return std::min(most, scaled(elapsed, 1 / random.uniform()) + Duration(1));
}

std::optional<Duration> Estimate::usual() const {
  if (basis == Basis::kNothing) return std::nullopt;
  if (circles.empty()) return scaled(limit, share_of_limit(0.5));
  const Spread& spread = *circles.front();
  const size_t count = spread.logs.size();
  const double median = (spread.logs[count / 2] + spread.logs[(count - 1) / 2]) / 2;
  return std::max(Duration(1), scaled(Duration(1), seconds_from(spread, median, limit)));
}

bool wants_soonest(const Demand& demand) {
  return demand.request.choice ? demand.request.choice == Choice::kSoonest
                               : demand.constraint.has_needs();
}

void add_expectations(Terms& terms, const Estimate& estimate, bool soonest) {
  terms.pace = estimate.pace;
  // Half of a time limit is too poor a guess to keep a GPU idle for.
  if (estimate.basis > Estimate::Basis::kLimit) terms.usual_length = estimate.usual();
  terms.waits_for_faster =
      soonest && terms.pace && terms.demand && models_of(*terms.demand).size() > 1;
}

}  // namespace hetq
