// Shares a running job's nodes, CPUs and GPUs out among its steps, as Slurm does.
#pragma once

#include <map>
#include <vector>

#include "model/request.hpp"

namespace hetq {

/// What a job has on one node.
struct JobNode {
  std::string name;
  int cpus = 0;
  Strings gpu_types;  ///< One for each GPU.
};

/// What a step has on one node.
struct StepNode {
  int node = 0;  ///< Among the job's nodes.
  int tasks = 0;
  int cpus = 0;
  std::vector<int> gpus;  ///< Among the job's GPUs there.
};

struct Step {
  int id = 0;
  std::vector<StepNode> nodes;
};

struct StepAsk {
  Request request;       ///< A step that asks for no GPUs sees all of the job's.
  bool exact = false;    ///< It takes only the CPUs that its tasks need, not whole nodes.
  bool overlap = false;  ///< It neither waits for other steps nor keeps them waiting.
};

class StepBook {
 public:
  explicit StepBook(std::vector<JobNode> nodes = {}) : nodes_(std::move(nodes)) {}

  /// Nothing while other steps are in the way; an error, in Slurm's words, if the job is too small.
  Result<std::optional<Step>> open(const StepAsk& ask);
  void close(int id) { held_.erase(id); }

 private:
  [[nodiscard]] std::vector<StepNode> free_parts(const StepAsk& ask, bool idle) const;
  [[nodiscard]] Result<std::vector<StepNode>> lay_out(const StepAsk& ask, bool idle) const;

  std::vector<JobNode> nodes_;
  std::map<int, std::vector<StepNode>> held_;
  int next_id_ = 0;
};

}  // namespace hetq
