// One job's fields, whichever of squeue, sacct and scontrol has printed them.
#pragma once

#include <array>
#include <span>
#include <unordered_map>

#include "model/job.hpp"

namespace hetq {

enum class JobField {
  kId,
  kRawId,
  kArrayJob,
  kArrayTask,
  kState,
  kReason,
  kUser,
  kSubmit,
  kEligible,
  kStart,
  kEnd,
  kTimeLimit,
  kNodeList,
  kPlannedNodes,
  kPriority,
  kNice,
  kDependency,
  kExitCode,
  kDirectory,
  kOutput,
  kError,
  kName,
  // Jobs that agree in the rest share a request.
  kAccount,
  kPartition,
  kQos,
  kReservation,
  kCpus,
  kNodes,
  kTasks,
  kCpusPerTask,
  kNodeMemory,
  kJobGres,
  kAllocTres,
  kTres,
  kReqTres,
  kTresPerJob,
  kTresPerNode,
  kRequiredNodes,
  kExcludedNodes,
  kSharing,
  kConstraint,
  kCount,
};

struct FieldNames {
  JobField field;
  std::string_view scontrol;  ///< Empty where it is not read from that command.
  std::string_view squeue;
  std::string_view sacct;
};
std::span<const FieldNames> job_field_names();

class JobFields {
 public:
  std::string_view& operator[](JobField field) { return values_[static_cast<size_t>(field)]; }
  /// Empty where Slurm prints a word for nothing.
  [[nodiscard]] std::string_view get(JobField field) const;

 private:
  std::array<std::string_view, static_cast<size_t>(JobField::kCount)> values_;
};

class JobReader {
 public:
  /// With `ranges_shown`, a waiting job's node count is a range unless Slurm is free to choose it.
  explicit JobReader(bool ranges_shown) : ranges_shown_(ranges_shown) {}

  Job read(const JobFields& fields);

 private:
  struct Asked {
    std::shared_ptr<const Request> request;
    int cpus = 0;
    int gpus = 0;
    Bytes memory;
    std::string gpu;
  };

  [[nodiscard]] Asked read_asked(const JobFields& fields, bool pending) const;

  const bool ranges_shown_;
  std::unordered_map<std::string, Asked> known_;
  std::string key_;
};

}  // namespace hetq
