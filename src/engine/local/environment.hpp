// The variables that tell a job who it is and what hardware it has: Slurm's, and hetq's own.
#pragma once

#include "engine/local/orders.hpp"

namespace hetq {

/// Names the folder of the job's keeper, through which its steps start.
inline constexpr const char* kKeeperVariable = "HETQ_KEEPER";

/// For a batch script, or for the command of an allocation.
Strings script_environment(const Assignment& job, const JobOptions& options,
                           const Strings& inherited);

/// One task of a step.
struct TaskSeat {
  const Step& step;
  const StepNode& node;
  int index_in_step = 0;  ///< Of its node.
  int task = 0;
  int local_task = 0;
};

/// `asked` is the step's own request.
Strings task_environment(const Assignment& job, const JobOptions& options, const Request& asked,
                         const TaskSeat& seat, const Strings& inherited);

/// Those of a step's nodes, folded.
std::string step_node_list(const Run& run, const Step& step);

}  // namespace hetq
