// Most jobs are like an earlier one, and get its verdict.
#pragma once

#include <unordered_map>

#include "hook/job_description.hpp"
#include "model/cluster.hpp"

namespace hetq {

struct HookCall {
  JobDescription job;                 ///< Or, in an update, what changes.
  std::optional<JobDescription> old;  ///< In an update, the job as it is.
  /// Those that the user may use, as "name=nodes,name=nodes*". The star marks Slurm's default.
  std::string_view partitions;
  bool by_root = false;
};

struct HookVerdict {
  bool accepted = true;
  std::string message;  ///< For the user.
  FieldChanges changes;
};

class VerdictMemory {
 public:
  explicit VerdictMemory(const Cluster& site);

  /// `decide` is called only for a new kind of job. The verdict is valid until the next call.
  const HookVerdict& recall(const HookCall& call, std::string_view host_arch,
                            const std::function<HookVerdict()>& decide);

 private:
  /// The amounts at which something changes, ascending: two jobs between the same two run alike.
  std::vector<int64_t> minute_steps_;
  std::vector<int64_t> mib_steps_;  ///< Empty where memory also decides the number of CPUs.
  std::unordered_map<std::string, HookVerdict> verdicts_;
  size_t bytes_ = 0;
  std::string key_;
};

}  // namespace hetq
