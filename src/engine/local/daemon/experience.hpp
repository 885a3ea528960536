// What the daemon has learned of run times and speeds, by which it chooses among GPU models.
//
// It is read from the store when a job first needs it. A machine with one model never does.
#pragma once

#include "engine/local/daemon/job_table.hpp"
#include "engine/local/inventory.hpp"
#include "forecast/run_times.hpp"

namespace hetq {

/// How many of the latest jobs are learned from.
inline constexpr int kJobsLearnedFrom = 2000;

class Experience {
 public:
  Experience(const Inventory& inventory, JobTable& table);

  /// Returns a warning if the table of speeds cannot be read.
  Strings add_expectations(Terms& terms, const Spec& spec);
  void learn(const JobRecord& ended);

 private:
  void load(const std::string& speeds_text);

  const Inventory& inventory_;
  JobTable& table_;
  std::vector<const GpuModel*> models_;
  std::optional<RunTimes> run_times_;
  std::string speeds_text_;
  Strings warnings_;
};

}  // namespace hetq
