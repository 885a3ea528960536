#include "schedule/fair_share.hpp"

#include <cmath>
#include <numbers>

namespace hetq {
namespace {

constexpr auto kHalfLifeSeconds = static_cast<double>(FairShare::kHalfLife.count());

double left_after(Duration time) {
  return std::exp2(-static_cast<double>(std::max<int64_t>(0, time.count())) / kHalfLifeSeconds);
}

}  // namespace

double FairShare::rate_of(double gpus, int cpus) {
  constexpr double kCpusPerGpu = 32;
  return gpus + cpus / kCpusPerGpu;
}

double FairShare::Use::at(Time now) const {
  const double left = left_after(now - since);
  return amount * left + rate * kHalfLifeSeconds / std::numbers::ln2 * (1 - left);
}

void FairShare::add(const std::string& user, double amount, double rate, Time now) {
  for (Use* use : {&users_[user], &everyone_})
    *use = {use->at(now) + amount, std::max(0.0, use->rate + rate), now};
}

void FairShare::change_rate(const std::string& user, double rate, Time now) {
  add(user, 0, rate, now);
}

void FairShare::charge(const std::string& user, double amount, Time when, Time now) {
  add(user, amount * left_after(now - when), 0, now);
}

Duration FairShare::penalty(const std::string& user, Time now) const {
  // On a machine that has hardly been used, a few seconds must not make anyone a heavy user.
  constexpr double kLeastTotal = 3600;
  const auto use = users_.find(user);
  if (use == users_.end()) return {};
  const double part = use->second.at(now) / (everyone_.at(now) + kLeastTotal);
  return Duration(static_cast<int64_t>(part * static_cast<double>(kLongestPenalty.count())));
}

}  // namespace hetq
