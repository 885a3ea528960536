// Starts what a client runs in a job: a step's tasks, or an allocation's command.
#pragma once

#include <map>

#include "engine/local/client/relay.hpp"
#include "engine/local/orders.hpp"
#include "slurmtext/submission.hpp"
#include "sys/starter.hpp"

namespace hetq {

/// Whose messages and exit statuses the user expects.
enum class Voice { kHetq, kSlurm };

/// A line on standard error, under the name of hetq or of that command.
void tell(Voice voice, SlurmCommand command, std::string_view text);

struct Task {
  std::string node;
  pid_t pid = -1;
  std::optional<int> wait_status;
};

class Tasks {
 public:
  /// `grant` is the keeper's, and `asked` the flags of its step if it has one.
  Tasks(const Submission& submission, const Order& grant, const Strings& asked, Strings environment,
        Voice voice);

  /// If it fails, some may have started.
  Status start();
  /// Returns whether that was one of them.
  bool note_exit(pid_t pid, int wait_status);

  [[nodiscard]] const std::vector<Task>& all() const { return tasks_; }
  [[nodiscard]] bool done() const { return running_.empty(); }
  /// The worst of them.
  [[nodiscard]] int wait_status() const;
  /// Slurm's lines on those that failed.
  [[nodiscard]] Strings complaints() const;
  Relay& relay() { return relay_; }

 private:
  Status start_step(const JobOptions& options);
  Status connect_streams(Program& program, const TaskPlace& place, const Job& job,
                         std::vector<Fd>& ends);
  Result<int> output_target(std::string_view option, const TaskPlace& place, const Job& job,
                            int otherwise);
  Status start_one(const Program& program, const std::string& node);

  const Submission& submission_;
  const Order& grant_;
  const Strings& asked_;
  const Strings environment_;
  const Voice voice_;
  int count_ = 1;
  Starter starter_;
  Relay relay_;
  std::map<std::string, Fd> files_;
  std::vector<Task> tasks_;
  std::map<pid_t, size_t> running_;
};

}  // namespace hetq
