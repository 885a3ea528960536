#include "engine/local/daemon/gpu_watch.hpp"

#include <thread>

namespace hetq {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFreshFor{1000};
constexpr milliseconds kSharedInterval{250};
constexpr milliseconds kOutsiderInterval{2000};
/// Jobs that need no GPU wait no longer than this for a driver.
constexpr milliseconds kPatience{3000};

}  // namespace

GpuWatch::GpuWatch(Loop& loop, std::vector<Device> devices, Upkeep& upkeep,
                   std::function<void()> wake)
    : loop_(loop),
      devices_(std::move(devices)),
      upkeep_(upkeep),
      wake_(std::move(wake)),
      timer_(loop.timer()) {}

bool GpuWatch::fresh() {
  if (overdue_ || std::ranges::none_of(devices_, is_watchable)) return true;
  if (read_at_ && std::chrono::steady_clock::now() < *read_at_ + kFreshFor) return true;
  read();
  return false;
}

void GpuWatch::plan(bool gpus_wanted) {
  just_read_ = false;
  if (reading_ || planned_ || std::ranges::none_of(devices_, is_watchable)) return;
  const bool shared = upkeep_.jobs_share_gpus();
  planned_ = shared || (gpus_wanted && upkeep_.gpus_used_outside());
  if (planned_) timer_->set(shared ? kSharedInterval : kOutsiderInterval, [this] { read(); });
}

void GpuWatch::read() {
  if (std::exchange(reading_, true)) return;
  planned_ = false;
  timer_->set(kPatience, [this] {
    overdue_ = true;
    GpuReading nothing;
    for (const Device& device : devices_) {
      if (is_watchable(device)) nothing.silent[device.card] = "its driver is slow to answer";
    }
    take(nothing);
  });
  // The daemon exits without destroying anything, so the thread need not be joined.
  std::thread([this] {
    loop_.post([this, reading = read_gpus(devices_)] {
      reading_ = overdue_ = false;
      just_read_ = true;
      timer_->cancel();
      read_at_ = std::chrono::steady_clock::now();
      take(reading);
    });
  }).detach();
}

void GpuWatch::take(const GpuReading& reading) {
  upkeep_.take_reading(reading);
  wake_();
}

}  // namespace hetq
