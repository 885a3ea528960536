#include "engine/local/records.hpp"

#include <fmt/format.h>

#include <array>
#include <set>

#include "model/hostlist.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/request_text.hpp"
#include "sys/process.hpp"

namespace hetq {

Result<JobOptions> read_job_options(const Strings& flags) {
  Settings settings = settings_of(flags);
  // Only the last of a name counts, and a host list is costly to read over and over.
  std::set<std::string> seen;
  const auto superseded = [&](const Setting& setting) { return !seen.insert(setting.name).second; };
  settings.erase(settings.begin(),
                 std::remove_if(settings.rbegin(), settings.rend(), superseded).base());
  Request request = HETQ_TRY(read_request(settings, {}));
  Control control = HETQ_TRY(read_control(settings));
  return JobOptions{std::move(request), std::move(control)};
}

std::string_view state_name(JobState state) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"PENDING", "RUNNING", "COMPLETED", "FAILED", "CANCELLED",
                                       "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY", "REQUEUED"});
  return kNames[std::min(static_cast<size_t>(state), kNames.size() - 1)];
}

int64_t raw_id(const Spec& spec, const JobRecord& job) {
  const bool last = job.key >= job.family + (spec.array.count - 1);
  return number_of(last ? job.family : job.key + 1);
}

JobId id_of(const JobRecord& job) {
  return JobId(job.task == kNoTask ? std::to_string(number_of(job.family))
                                   : fmt::format("{}_{}", number_of(job.family), job.task));
}

std::string node_list(const Run& run) {
  if (run.nodes.size() == 1) return run.nodes.front().name;
  Strings names;
  for (const NodeGrant& node : run.nodes) names.push_back(node.name);
  return fold_hosts(names);
}

Size size_of(const Spec& spec, const JobRecord& job) {
  if (job.run.nodes.empty()) return spec.size;
  Size size;
  for (const NodeGrant& node : job.run.nodes) {
    size = {size.nodes + 1, size.tasks + node.tasks, size.cpus + node.cpus,
            size.gpus + static_cast<int>(node.gpus.size()), size.memory + node.memory};
  }
  return size;
}

Job job_of(const Spec& spec, const JobOptions& options, const JobRecord& record) {
  const Run& run = record.run;
  const Size size = size_of(spec, record);
  Strings models;
  for (const NodeGrant& node : run.nodes) {
    for (const GrantedGpu& gpu : node.gpus) add_unique(models, gpu.model);
  }
  const bool completing = record.running() && run.ending;
  Job job{.id = id_of(record),
          .raw_id = std::to_string(raw_id(spec, record)),
          .name = options.control.name,
          .user = spec.owner.user,
          .account = options.request.account,
          .partition = run.started ? run.partition : spec.partitions,
          .state = std::string(completing ? "COMPLETING" : state_name(record.outcome.state)),
          .reason = record.outcome.reason,
          .submitted = spec.submitted,
          .started = run.started,
          .ended = record.outcome.ended,
          .time_limit = run.started ? run.limit : spec.limit,
          .nodes = node_list(run),
          .cpus = size.cpus,
          .gpus = size.gpus,
          .gpu = join(models, " + "),
          .constraint = options.request.constraint,
          .directory = spec.directory,
          .output = options.control.output,
          .error = options.control.error};
  if (record.finished() && run.started) job.exit_code = shell_status(record.outcome.wait_status);
  if (job.output.empty() && spec.mode == Mode::kBatch)
    job.output = record.task == kNoTask ? "slurm-%j.out" : "slurm-%A_%a.out";
  return job;
}

}  // namespace hetq
