// A job as both engines report it.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>

#include "model/request.hpp"

namespace hetq {

/// "4711", an array task "4711_3", a range of them "4711_[4-9%2]" or a component "4711+1".
class JobId {
 public:
  JobId() = default;
  explicit JobId(std::string text) : text_(std::move(text)) {}
  /// Accepts only those forms, so that an id is safe in any command line.
  static Result<JobId> parse(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }
  /// The leading number: the job, or the array or heterogeneous job that it is part of.
  [[nodiscard]] int64_t number() const;
  /// The index of a single array task.
  [[nodiscard]] std::optional<int64_t> task() const;
  /// Whether `other` is this job, a part of it, or a range of tasks that overlaps it.
  [[nodiscard]] bool covers(const JobId& other) const;

  bool operator==(const JobId&) const = default;

 private:
  std::string text_;
};

/// Orders the jobs of an engine that schedules by itself. An array's tasks have consecutive keys,
/// and the first of them is the array's id.
enum class JobKey : int64_t {};
constexpr int64_t number_of(JobKey key) { return static_cast<int64_t>(key); }
constexpr JobKey operator+(JobKey key, int64_t offset) { return JobKey{number_of(key) + offset}; }

/// The task index of a job that is not in an array.
inline constexpr int kNoTask = -1;

struct Job {
  JobId id;
  std::string raw_id;  ///< The plain number, which each array task has too.
  std::string name;
  std::string user;
  std::string account;
  std::string partition;
  std::string state;  ///< Slurm's long name.
  std::string reason;
  std::optional<Time> submitted;
  std::optional<Time> eligible;  ///< From when it may start, where that is known.
  std::optional<Time> started;
  std::optional<Time> ended;
  std::optional<Duration> time_limit;
  std::string nodes;          ///< A host list.
  std::string planned_nodes;  ///< Where the scheduler means to start it.
  int cpus = 0;
  int gpus = 0;
  Bytes memory;
  std::string gpu;  ///< The model or GRES type, where known.
  std::string constraint;
  /// All but its time limit, as far as the engine tells. Like jobs share one.
  std::shared_ptr<const Request> request;
  std::string dependency;  ///< What it still waits for, as --dependency spells it.
  std::optional<int64_t> priority;
  int nice = 0;
  std::optional<int> exit_code;  ///< As a shell gives it: 128 plus the signal that ended it.
  std::string directory;
  std::string output;  ///< File name patterns; empty where unknown or not written to a file.
  std::string error;

  [[nodiscard]] bool pending() const { return state == "PENDING"; }
  [[nodiscard]] bool held() const;
  [[nodiscard]] bool finished() const;
};

/// One task of a step.
struct TaskPlace {
  int step = 0;
  int task = 0;
  int node_index = 0;
  std::string node;
};

/// The file that a pattern such as "%x-%j.out" names for a task or, with none, for the batch
/// script.
std::string expand_file_pattern(std::string_view pattern, const Job& job,
                                const std::optional<TaskPlace>& task = {});

}  // namespace hetq
