#include "schedule/pace.hpp"

namespace hetq {

std::vector<Verdict> judge_prospects(const std::vector<Prospect>& prospects, Duration limit) {
  constexpr double kAboutAsSoon = 1.2;
  constexpr Duration kClockError{2};
  const auto fits = [&](const Prospect& each) { return each.length && *each.length <= limit; };
  const bool some_fit = std::ranges::any_of(prospects, fits);
  Duration best = kForever;
  for (const Prospect& each : prospects) {
    if (each.wait && each.length && (fits(each) || !some_fit))
      best = std::min(best, each.all_done.value_or(*each.wait + *each.length));
  }
  std::vector<Verdict> verdicts;
  for (const Prospect& each : prospects) {
    Verdict& verdict = verdicts.emplace_back(Verdict::kKeep);
    if (!each.length) continue;
    if (each.wait.value_or(Duration(0)) + *each.length > scaled(best, kAboutAsSoon) + kClockError)
      verdict = Verdict::kLater;
    if (some_fit && !fits(each)) verdict = Verdict::kOverruns;
  }
  return verdicts;
}

}  // namespace hetq
