// Asks the GPU drivers for readings, on a thread, and only while one could change a decision.
#pragma once

#include "engine/local/daemon/upkeep.hpp"

namespace hetq {

class GpuWatch {
 public:
  /// `wake` is called after each reading has been acted on.
  GpuWatch(Loop& loop, std::vector<Device> devices, Upkeep& upkeep, std::function<void()> wake);

  /// Whether the last reading is recent enough to start jobs by. If not, a new one is on its way.
  bool fresh();
  /// The last reading no longer counts as recent, unless it has come since the last plan().
  void doubt() {
    if (!just_read_) read_at_.reset();
  }
  /// Sees to the next reading, if jobs share a GPU or wait for one that is used outside the queue.
  void plan(bool gpus_wanted);

 private:
  void read();
  void take(const GpuReading& reading);

  Loop& loop_;
  const std::vector<Device> devices_;
  Upkeep& upkeep_;
  const std::function<void()> wake_;
  std::unique_ptr<Timer> timer_;
  std::optional<std::chrono::steady_clock::time_point> read_at_;
  bool reading_ = false;
  bool just_read_ = false;
  bool overdue_ = false;
  bool planned_ = false;
};

}  // namespace hetq
