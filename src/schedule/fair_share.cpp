#include "schedule/fair_share.hpp"

#include <cmath>
#include <numbers>

namespace hetq {

double FadingUse::at(Time now, Duration half_life) const {
  const auto half = static_cast<double>(half_life.count());
  const double left =
      std::exp2(-static_cast<double>(std::max(Duration(0), now - since).count()) / half);
  return amount * left + rate * half / std::numbers::ln2 * (1 - left);
}

void FadingUse::add(double more, double more_rate, Time now, Duration half_life) {
  *this = {at(now, half_life) + more, std::max(0.0, rate + more_rate), now};
}

double FairShare::rate_of(double gpus, int cpus) {
  constexpr double kCpusPerGpu = 32;
  return gpus + cpus / kCpusPerGpu;
}

void FairShare::add(const std::string& user, double amount, double rate, Time now) {
  for (FadingUse* use : {&users_[user], &everyone_}) use->add(amount, rate, now, kHalfLife);
}

void FairShare::change_rate(const std::string& user, double rate, Time now) {
  add(user, 0, rate, now);
}

void FairShare::charge(const std::string& user, double amount, Time when, Time now) {
  add(user, FadingUse{amount, 0, when}.at(now, kHalfLife), 0, now);
}

Duration FairShare::penalty(const std::string& user, Time now) const {
  // On a machine that has hardly been used, a few seconds must not make anyone a heavy user.
  constexpr double kLeastTotal = 3600;
  const auto use = users_.find(user);
  if (use == users_.end()) return {};
  const double part = use->second.at(now, kHalfLife) / (everyone_.at(now, kHalfLife) + kLeastTotal);
  return Duration(static_cast<int64_t>(part * static_cast<double>(kLongestPenalty.count())));
}

}  // namespace hetq
