#include "engine/local/client/tasks.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "engine/local/environment.hpp"
#include "slurmtext/control_text.hpp"
#include "sys/process.hpp"

namespace hetq {

void tell(Voice voice, SlurmCommand command, std::string_view text) {
  write_all(STDERR_FILENO,
            fmt::format("{}: {}\n", voice == Voice::kHetq ? "hetq" : command_name(command),
                        printable(text)));
}

Tasks::Tasks(const Submission& submission, const Order& grant, const Strings& asked,
             Strings environment, Voice voice)
    : submission_(submission),
      grant_(grant),
      asked_(asked),
      environment_(std::move(environment)),
      voice_(voice) {}

Status Tasks::start() {
  const Assignment& job = *grant_.assignment;
  const JobOptions options = HETQ_TRY(read_job_options(job.spec.flags));
  if (grant_.step) return start_step(options);
  return start_one({.argv = submission_.operands,
                    .environment = script_environment(job, options, environment_),
                    .directory = submission_.directory(),
                    .cpus = job.job.run.nodes.front().cpu_ids},
                   "");
}

Status Tasks::start_step(const JobOptions& options) {
  const Assignment& assignment = *grant_.assignment;
  const Step& step = *grant_.step;
  const Request asked = HETQ_TRY(read_job_options(asked_)).request;
  Job job = job_of(assignment.spec, options, assignment.job);
  job.directory = real_path(submission_.directory());
  count_ = 0;
  for (const StepNode& node : step.nodes) count_ += node.tasks;
  const std::vector<int64_t> limits = count_ > 1 ? soft_limits() : std::vector<int64_t>();
  if (count_ > 1) raise_file_limit();
  TaskPlace place{.step = step.id};
  for (const StepNode& node : step.nodes) {
    const NodeGrant& grant = assignment.job.run.nodes[static_cast<size_t>(node.node)];
    place.node = grant.name;
    for (int local = 0; local < node.tasks; ++local, ++place.task) {
      Program program{.argv = submission_.operands,
                      .environment = task_environment(
                          assignment, options, asked,
                          {step, node, place.node_index, place.task, local}, environment_),
                      .pid_variable = "SLURM_TASK_PID",
                      .directory = job.directory,
                      .cpus = grant.cpu_ids,
                      .limits = limits};
      std::vector<Fd> ends;
      HETQ_TRY(connect_streams(program, place, job, ends));
      HETQ_TRY(start_one(program, grant.name));
    }
    ++place.node_index;
  }
  return {};
}

/// The descriptor that a task's stream ends up in.
Result<int> Tasks::output_target(std::string_view option, const TaskPlace& place, const Job& job,
                                 int otherwise) {
  std::string pattern = value_of(submission_.settings(), option);
  if (pattern.empty() || pattern == "all" || to_integer(pattern) == place.task) return otherwise;
  if (lower(pattern) == "none" || to_integer(pattern)) pattern = "/dev/null";
  const std::string path = expand_file_pattern(pattern, job, place);
  const bool append = lower(value_of(submission_.settings(), "open-mode")).starts_with('a');
  Fd& file = files_[path];
  if (!file) file = open_file(path, O_WRONLY | O_CREAT | O_APPEND | (append ? 0 : O_TRUNC), 0666);
  if (!file) return os_failure("open " + path);
  return file.get();
}

Status Tasks::connect_streams(Program& program, const TaskPlace& place, const Job& job,
                              std::vector<Fd>& ends) {
  if (submission_.has("pty") && isatty(STDIN_FILENO) != 0) {
    if (place.task > 0) program.streams.fill({"/dev/null", O_RDWR});
    return {};
  }
  const int output = HETQ_TRY(output_target("output", place, job, STDOUT_FILENO));
  const int error = HETQ_TRY(
      output_target("error", place, job, output == STDOUT_FILENO ? STDERR_FILENO : output));
  const std::string label =
      submission_.has("label")
          ? fmt::format("{:>{}}: ", place.task, std::to_string(count_ - 1).size())
          : "";
  for (const auto& [stream, target] :
       {std::pair<size_t, int>(STDOUT_FILENO, output), {STDERR_FILENO, error}}) {
    const bool relayed = !label.empty() || (count_ > 1 && !submission_.has("unbuffered"));
    program.streams[stream].fd =
        relayed ? ends.emplace_back(HETQ_TRY(relay_.add_output(target, label))).get() : target;
  }
  const std::string input = value_of(submission_.settings(), "input");
  const bool for_all = input.empty() || input == "all";
  if (for_all && count_ > 1)
    program.streams[STDIN_FILENO].fd = ends.emplace_back(HETQ_TRY(relay_.add_input())).get();
  if (for_all || to_integer(input) == place.task) return {};
  const bool nothing = lower(input) == "none" || to_integer(input);
  program.streams[STDIN_FILENO] = {nothing ? "/dev/null" : expand_file_pattern(input, job, place),
                                   O_RDONLY};
  return {};
}

Status Tasks::start_one(const Program& program, const std::string& node) {
  constexpr int kCannotRun = 126;
  constexpr int kNotFound = 127;
  Task task{node, HETQ_TRY(starter_.start(program))};
  if (const auto trouble = starter_.trouble()) {
    tell(voice_, submission_.command, (voice_ == Voice::kSlurm ? "error: " : "") + trouble->cause);
    int code = trouble->error == ENOENT ? kNotFound : kCannotRun;
    if (voice_ == Voice::kSlurm) code = trouble->error;
    task.wait_status = W_EXITCODE(trouble->error != 0 ? code : 1, 0);
  }
  running_[task.pid] = tasks_.size();
  tasks_.push_back(std::move(task));
  return {};
}

bool Tasks::note_exit(pid_t pid, int wait_status) {
  const auto task = running_.extract(pid);
  if (task.empty()) return false;
  std::optional<int>& status = tasks_[task.mapped()].wait_status;
  if (!status) status = wait_status;
  return true;
}

int Tasks::wait_status() const {
  int worst = 0;
  for (const Task& task : tasks_) {
    if (shell_status(task.wait_status.value_or(0)) > shell_status(worst)) worst = *task.wait_status;
  }
  return worst;
}

Strings Tasks::complaints() const {
  std::map<std::pair<std::string, int>, std::vector<int>> failed;
  for (size_t i = 0; i < tasks_.size() && grant_.step; ++i) {
    if (tasks_[i].wait_status > 0)
      failed[{tasks_[i].node, *tasks_[i].wait_status}].push_back(static_cast<int>(i));
  }
  Strings lines;
  for (const auto& [how, ids] : failed) {
    const int status = how.second;
    lines.push_back(fmt::format(
        "error: {}: task{} {}: {}", how.first, ids.size() > 1 ? "s" : "", fold_ranges(ids),
        WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                            : fmt::format("Exited with exit code {}", WEXITSTATUS(status))));
  }
  return lines;
}

}  // namespace hetq
