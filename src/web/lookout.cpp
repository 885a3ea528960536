#include "web/lookout.hpp"

#include <fmt/format.h>

#include <condition_variable>

#include "sys/file.hpp"
#include "sys/host.hpp"
#include "web/overview.hpp"

namespace hetq::web {

std::string public_name(const std::string& target) {
  const std::string name = base_name(target.ends_with('/') ? parent_folder(target) : target);
  return name.substr(name.rfind('@') + 1);
}

bool Reading::is_stale(Time now, Duration interval) const {
  constexpr Duration kSlowAnswer{5};
  return failed || now - read_at > 2 * interval + kSlowAnswer;
}

Result<Reading> Lookout::take_reading() const {
  Reading reading{.read_at = clock_now(), .is_live = target_.engine->runs_jobs()};
  reading.still = HETQ_TRY(Still::of(*target_.engine));
  if (!settings_.show_names) reading.still->drop_reasons();
  Survey whole = HETQ_TRY(survey(*reading.still, public_name(target_.name), {}, Detail::kAccess));
  reading.name =
      whole.cluster.name == "local" ? whole.cluster.nodes.at(0).name : whole.cluster.name;
  reading.overview = std::make_shared<const std::string>(
      overview_html(whole) + (settings_.show_names ? queue_html(reading.still->queue()) : ""));
  reading.survey = std::make_shared<const Survey>(std::move(whole));
  return reading;
}

Status Lookout::read() {
  Result<Reading> reading = take_reading();
  const Strings remarks = reading ? reading->still->warnings() : Strings{describe(reading.error())};
  for (const std::string& remark : remarks) {
    if (!contains(logged_, remark)) settings_.log(fmt::format("{}: {}", target_.name, remark));
  }
  logged_ = remarks;
  const std::lock_guard lock(mutex_);
  const int64_t attempts = latest_.attempts + 1;
  if (reading) latest_ = *reading;
  latest_.failed = !reading;
  latest_.attempts = attempts;
  return reading.transform([](const Reading&) {});
}

void Lookout::keep_reading() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex own;
    std::unique_lock lock(own);
    std::condition_variable_any pause;
    while (!pause.wait_for(lock, stop, settings_.interval, [&] { return stop.stop_requested(); }))
      static_cast<void>(read());
  });
}

Reading Lookout::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

}  // namespace hetq::web
