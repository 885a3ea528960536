// Reads one target again and again, on a thread of its own. Nothing else asks the engine, so the
// number of visitors makes no difference to it.
#pragma once

#include <mutex>
#include <thread>

#include "app/hardware.hpp"
#include "engine/still.hpp"

namespace hetq::web {

struct PageSettings {
  Duration interval{30};
  bool show_names = false;
  Strings models;  ///< The names that the picker takes, besides sizes.
  std::function<void(std::string_view)> log;
};

/// Without the folders of a path, or the user of an ssh:// address.
std::string public_name(const std::string& target);

struct Reading {
  std::string name;
  std::shared_ptr<Still> still;  ///< Null until the target has answered once.
  std::shared_ptr<const Survey> survey;
  std::shared_ptr<const std::string> overview;  ///< As HTML.
  Time read_at;
  bool is_live = true;
  bool failed = false;  ///< The last attempt did.
  int64_t attempts = 0;

  /// Also while an attempt hangs.
  [[nodiscard]] bool is_stale(Time now, Duration interval) const;
};

class Lookout {
 public:
  /// `settings` must outlive it.
  Lookout(Target target, const PageSettings& settings)
      : target_(std::move(target)),
        settings_(settings),
        latest_{.name = public_name(target_.name)} {}

  /// Logs what is wrong, if that is news.
  Status read();
  /// Reads again each time that the interval has passed since the last attempt ended.
  void keep_reading();
  [[nodiscard]] Reading latest() const;

 private:
  [[nodiscard]] Result<Reading> take_reading() const;

  const Target target_;
  const PageSettings& settings_;
  Strings logged_;
  mutable std::mutex mutex_;
  Reading latest_;
  std::jthread thread_;
};

}  // namespace hetq::web
