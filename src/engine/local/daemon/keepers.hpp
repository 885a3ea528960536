// The daemon's keepers. One that has finished a job is given another, which saves starting a
// process for each.
#pragma once

#include <map>

#include "engine/local/orders.hpp"
#include "engine/local/paths.hpp"
#include "sys/loop.hpp"

namespace hetq {

struct Vacated {
  std::string keeper;
  bool fit_for_more = false;
};

class Keepers {
 public:
  /// Told when a keeper's job has ended, or the keeper has gone. There is no report where its
  /// record is lost.
  using Listener = std::function<void(JobKey, std::optional<Report>)>;

  Keepers(Loop& loop, LocalPaths paths, bool shared, Listener listener);

  /// An idle keeper, or a new one, for that job. Sets the run's `keeper` and `keeper_pid`.
  /// `vacated` are keepers that the caller has not released, and will give no job before the end of
  /// their last is stored. If one of them will do, it is taken off that list.
  Status take(JobRecord& job, std::vector<Vacated>& vacated);
  /// Whether the keeper has the launch of that spec from its last job.
  [[nodiscard]] bool knows(const std::string& name, SpecId spec) const {
    return keepers_.at(name).spec == spec;
  }
  void send(const std::string& name, const Order& order);
  /// Undoes take(), for a keeper that has not been sent the job.
  Vacated take_back(const std::string& name);
  /// Its job's end is in the store.
  void release(const Vacated& vacated);

  /// Follows the keeper that an earlier daemon gave this job. Returns false if it has gone.
  Result<bool> adopt(const JobRecord& job);
  [[nodiscard]] std::optional<Report> last_report(const std::string& name) const;
  /// Removes what keepers with no job have left.
  void sweep() const;

 private:
  struct Keeper {
    std::shared_ptr<Link> link;  ///< Null once it has gone.
    int pid = 0;                 ///< Zero unless it is this process's child.
    std::optional<JobKey> job;   ///< Until the listener has been told of its end.
    std::optional<SpecId> spec;
  };

  [[nodiscard]] bool usable(const Vacated& vacated) const;
  Result<std::string> spawn();
  void follow(const std::string& name, Fd socket);
  void dismiss(const std::string& name);
  void reap_later();

  Loop& loop_;
  const LocalPaths paths_;
  const bool shared_;
  const Listener listener_;
  std::map<std::string, Keeper> keepers_;
  Strings idle_;
  std::vector<int> exiting_;
  std::unique_ptr<Timer> idle_timer_;
  std::unique_ptr<Timer> reap_timer_;
  bool idle_timer_set_ = false;
};

}  // namespace hetq
