#include "schedule/pace.hpp"

namespace hetq {

// Waits are far less certain than speeds. A model that is about as fast as the best costs nothing
// if it comes free first after all, so only a much longer wait rules it out.
std::vector<Verdict> judge_prospects(const std::vector<Prospect>& prospects, Duration limit) {
  constexpr double kAboutAsFast = 1.1;
  constexpr double kMuchLater = 1.5;
  constexpr Duration kClockError{2};
  const auto fits = [&](const Prospect& each) { return each.length && *each.length <= limit; };
  const bool some_fit = std::ranges::any_of(prospects, fits);
  std::pair<Duration, Duration> best = {kForever, kForever};  // Its finish and its length.
  for (const Prospect& each : prospects) {
    if (each.wait && each.length && (fits(each) || !some_fit))
      best = std::min(best, {each.all_done.value_or(*each.wait + *each.length), *each.length});
  }
  const auto [finish, length] = best;
  const Duration slack = scaled(length, kAboutAsFast) - length + kClockError;
  std::vector<Verdict> verdicts;
  for (const Prospect& each : prospects) {
    Verdict& verdict = verdicts.emplace_back(Verdict::kKeep);
    if (!each.length) continue;
    const Duration due = *each.length <= length + slack ? scaled(finish, kMuchLater) : finish;
    if (each.wait.value_or(Duration(0)) + *each.length > due + slack) verdict = Verdict::kLater;
    if (some_fit && !fits(each)) verdict = Verdict::kOverruns;
  }
  return verdicts;
}

}  // namespace hetq
