// A job's facts in Slurm's spelling, as squeue, scontrol and sacct share them.
#pragma once

#include "cli/slurm/command.hpp"

namespace hetq::slurm {

struct JobFacts {
  const ListedJob& listed;
  const Spec& spec;
  const Request& request;
  const Control& control;
  const JobRecord& record;
  const Job job;
  const Size size;
  const Time now;

  JobFacts(const ListedJob& source, Time moment);

  [[nodiscard]] Duration elapsed() const;
  /// When it started or ended, or else is due to.
  [[nodiscard]] std::optional<Time> start() const;
  [[nodiscard]] std::optional<Time> end() const;
  [[nodiscard]] int64_t priority() const;
  [[nodiscard]] std::string reason() const;
  [[nodiscard]] std::string qos() const;
  /// "4", or "2-9%2" for several; empty outside an array.
  [[nodiscard]] std::string tasks() const;
  [[nodiscard]] std::string dependency() const;
  [[nodiscard]] std::string memory() const;
  [[nodiscard]] std::string tres_per_node() const;
  [[nodiscard]] std::string tres_per_job() const;
  [[nodiscard]] std::string tres_per_task() const;
  [[nodiscard]] std::string output_path() const;
  [[nodiscard]] std::string error_path() const;
  [[nodiscard]] std::string batch_host() const;
  [[nodiscard]] bool on_any(const Strings& nodes) const;
};

/// "cpu=2,mem=2G,node=1,billing=2,gres/gpu=1", or with `sorted` in sacct's order.
std::string tres_text(const Size& size, bool sorted = false);
/// "3:0": the exit code and the signal.
std::string exit_text(int wait_status);
/// "PD" for "PENDING".
std::string_view state_code(std::string_view state);
/// The long names that a list such as "pd,RUNNING" or "all" stands for.
Result<Strings> parse_states(const std::string& list);

}  // namespace hetq::slurm
