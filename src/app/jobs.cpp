#include "app/jobs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <set>
#include <thread>

#include "app/forecaster.hpp"
#include "model/hostlist.hpp"
#include "sys/file.hpp"

namespace hetq {
namespace {

std::optional<Duration> length_of(const Job& job) {
  if (job.state != "COMPLETED" || !job.started || !job.ended) return std::nullopt;
  return *job.ended - *job.started;
}

/// Slurm tells at most a GRES type; the node tells the model.
void name_gpus(std::vector<Job>& jobs, const Cluster& cluster) {
  const auto index = cluster.node_index();
  for (Job& job : jobs) {
    Strings models;
    for (const std::string& name :
         expand_hosts(job.gpus > 0 ? job.nodes : "").value_or(Strings())) {
      const auto node = index.find(name);
      if (node == index.end()) continue;
      const auto& sets = cluster.nodes[node->second].hardware->gpus;
      for (const GpuSet& set : sets) {
        if (sets.size() == 1 || set.type == job.gpu) add_unique(models, set.model->name);
      }
    }
    if (!models.empty()) job.gpu = join(models, " + ");
  }
}

Result<Job> one_job(Engine& engine, const JobId& id) {
  std::vector<Job> jobs = HETQ_TRY(engine.jobs({.ids = {id}}));
  HETQ_TRY(check_found({id}, jobs));
  if (!id.task() && jobs.front().id.text().contains("_") &&
      (jobs.size() > 1 || !jobs.front().id.task())) {
    return bad_input(fmt::format("job {} is an array", id.text()),
                     fmt::format("Name one task, such as {}_1.", id.number()));
  }
  return std::move(jobs.front());
}

/// The offset at which the file's last lines begin.
off_t offset_of_last_lines(int fd, size_t lines) {
  std::array<char, 65536> block{};
  const off_t size = lseek(fd, 0, SEEK_END);
  for (off_t end = size - 1; end > 0 && lines > 0;) {
    const off_t begin = std::max<off_t>(0, end - std::ssize(block));
    if (pread(fd, block.data(), static_cast<size_t>(end - begin), begin) != end - begin) break;
    for (; end > begin; --end) {
      if (block[static_cast<size_t>(end - begin - 1)] == '\n' && --lines == 0) return end;
    }
  }
  return lines == 0 ? size : 0;
}

void copy_rest(int fd, const std::function<void(std::string_view)>& sink) {
  std::array<char, 65536> block{};
  for (ssize_t count = 0; (count = read(fd, block.data(), block.size())) > 0;) {
    sink({block.data(), static_cast<size_t>(count)});
  }
}

/// The first command's output is the log's text.
Result<std::vector<CommandOutput>> ask_for_log(const Remote& remote,
                                               std::vector<Command> commands) {
  commands.front().timeout = Duration(300);
  std::vector<CommandOutput> outputs = HETQ_TRY(remote.ssh.run(commands));
  if (outputs[0].status != 0)
    return answer_no(fmt::format("on {}: {}", remote.ssh.host(), trim(outputs[0].err)), "");
  return outputs;
}

/// `copied` is the offset up to which that has been done.
Status copy_remote_rest(const Remote& remote, const std::string& path, const LogOptions& options,
                        std::optional<size_t>& copied,
                        const std::function<void(std::string_view)>& sink) {
  if (!copied && options.last_lines) {
    const Strings tail = {"tail", fmt::format("--lines={}", *options.last_lines), "--", path};
    const auto outputs =
        HETQ_TRY(ask_for_log(remote, {{tail}, {{"stat", "--format=%s", "--", path}}}));
    sink(outputs[0].out);
    copied = static_cast<size_t>(to_integer(trim(outputs[1].out)).value_or(0));
    return {};
  }
  constexpr size_t kPiece = size_t{32} << 20;
  for (;;) {
    const Strings dd = {"dd",
                        "if=" + path,
                        "bs=64K",
                        "iflag=skip_bytes,count_bytes",
                        "status=none",
                        fmt::format("skip={}", copied.value_or(0)),
                        fmt::format("count={}", kPiece)};
    const auto outputs = HETQ_TRY(ask_for_log(remote, {{dd}}));
    sink(outputs[0].out);
    copied = copied.value_or(0) + outputs[0].out.size();
    if (outputs[0].out.size() < kPiece) return {};
  }
}

Result<std::vector<Job>> jobs_by_id(Engine& engine, const JobFilter& filter) {
  std::vector<Job> jobs = HETQ_TRY(engine.jobs(filter));
  const auto order = [](const Job& job) {
    return std::pair(job.id.number(), job.id.task().value_or(INT64_MAX));
  };
  if (!std::ranges::is_sorted(jobs, {}, order)) std::ranges::stable_sort(jobs, {}, order);
  return jobs;
}

bool on_gpus(const Job& job) { return job.gpus > 0 && !job.nodes.empty(); }

}  // namespace

Result<std::vector<Job>> list_jobs(Engine& engine, const JobFilter& filter) {
  std::vector<Job> jobs = HETQ_TRY(jobs_by_id(engine, filter));
  if (engine.speaks_slurm() && std::ranges::any_of(jobs, on_gpus))
    name_gpus(jobs, HETQ_TRY(engine.cluster(Detail::kHardware)));
  return jobs;
}

std::vector<ComparedRuns> compare_runs(const std::vector<Job>& jobs) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<ComparedRuns>> by_name;
  for (const Job& job : jobs) {
    if (!on_gpus(job) || job.gpu.empty() || !job.submitted || job.id.task()) continue;
    auto& groups = by_name[{job.user, job.name}];
    const bool follows =
        !groups.empty() && abs(*job.submitted - *groups.back().front()->submitted) <= kStudySpan;
    (follows ? groups.back() : groups.emplace_back()).push_back(&job);
  }
  std::vector<ComparedRuns> all;
  for (auto& [name, groups] : by_name) {
    for (ComparedRuns& runs : groups) {
      std::set<std::string_view> models;
      for (const Job* job : runs) models.insert(job->gpu);
      std::ranges::stable_sort(runs, {},
                               [](const Job* job) { return length_of(*job).value_or(kForever); });
      if (runs.size() > 1 && models.size() == runs.size() && length_of(*runs[1]))
        all.push_back(std::move(runs));
    }
  }
  return all;
}

std::optional<double> relative_speed(const Job& job, const ComparedRuns& runs) {
  if (!length_of(job)) return std::nullopt;
  Duration longest{1};
  for (const Job* each : runs) longest = std::max(longest, length_of(*each).value_or(longest));
  return seconds_in(longest) / std::max(1.0, seconds_in(*length_of(job)));
}

Result<JobList> list_with_forecasts(Engine& engine, const JobFilter& filter,
                                    const std::string& speeds_path) {
  JobList list{"", engine.now(), HETQ_TRY(jobs_by_id(engine, filter))};
  list.outlooks.resize(list.jobs.size());
  const bool any_active = !std::ranges::all_of(list.jobs, &Job::finished);
  const bool to_name = engine.speaks_slurm() && std::ranges::any_of(list.jobs, on_gpus);
  if (!any_active && !to_name) return list;
  Cluster cluster = HETQ_TRY(engine.cluster(any_active ? Detail::kAccess : Detail::kHardware));
  if (any_active) {
    ForecastInputs inputs{speeds_path};
    if (filter.ids.empty() && filter.user.empty()) inputs.queue = list.jobs;
    const auto forecaster = HETQ_TRY(Forecaster::open(engine, cluster, std::move(inputs)));
    std::map<size_t, std::vector<size_t>> rows;
    for (size_t row = 0; row < list.jobs.size(); ++row) {
      const auto index =
          list.jobs[row].finished() ? std::nullopt : forecaster->index_of(list.jobs[row].id);
      if (index) rows[*index].push_back(row);
    }
    std::vector<size_t> indices;
    for (const auto& [index, listed] : rows) indices.push_back(index);
    const std::vector<Outlook> outlooks = forecaster->twin().outlooks(indices);
    for (size_t i = 0; i < indices.size(); ++i) {
      for (const size_t row : rows[indices[i]]) list.outlooks[row] = outlooks[i];
    }
    const auto has_forecast = [](const Outlook& outlook) { return outlook.finish.has_value(); };
    if (std::ranges::any_of(outlooks, has_forecast) ||
        std::ranges::any_of(list.jobs, &Job::pending))
      list.basis = forecaster->queue_basis(outlooks);
  }
  if (to_name) name_gpus(list.jobs, cluster);
  return list;
}

Status check_found(const std::vector<JobId>& ids, const std::vector<Job>& jobs) {
  for (const JobId& id : ids) {
    const JobFilter filter{.ids = {id}};
    if (std::ranges::any_of(jobs, [&](const Job& job) { return selects(filter, job); })) continue;
    return answer_no(fmt::format("there is no job {}", id.text()),
                     "`hetq jobs --all` lists recent jobs.");
  }
  return {};
}

Result<Cancelled> cancel_jobs(Engine& engine, const std::vector<JobId>& ids,
                              std::optional<int> signal) {
  const std::vector<Job> jobs = HETQ_TRY(engine.jobs({.ids = ids}));
  HETQ_TRY(check_found(ids, jobs));
  Cancelled result;
  for (const JobId& id : ids) {
    const JobFilter filter{.ids = {id}};
    if (std::ranges::any_of(
            jobs, [&](const Job& job) { return selects(filter, job) && !job.finished(); })) {
      result.ids.push_back(id);
    } else {
      result.already_ended.push_back(
          *std::ranges::find_if(jobs, [&](const Job& job) { return selects(filter, job); }));
    }
  }
  if (!result.ids.empty()) HETQ_TRY(engine.cancel(result.ids, signal));
  return result;
}

Result<std::string> read_log(Engine& engine, const JobId& id, const LogOptions& options,
                             const std::function<void(std::string_view)>& sink) {
  Fd file;
  const Remote* remote = engine.remote();
  std::optional<size_t> copied;
  // Each look at a job costs a shared controller a call, so they grow rarer; the file is cheap.
  constexpr std::chrono::milliseconds kTick{200};
  for (int ticks = 1;;
       ticks = std::min(ticks * 2, engine.speaks_slurm() || remote != nullptr ? 50 : 2)) {
    const Job job = HETQ_TRY(one_job(engine, id));
    const std::string& pattern =
        options.error_stream && !job.error.empty() ? job.error : job.output;
    if (pattern.empty())
      return answer_no(fmt::format("job {} writes to its terminal, not to a file", id.text()), "");
    std::string path = expand_file_pattern(pattern, job);
    if (!file && job.started && remote == nullptr) {
      file = open_file(path, O_RDONLY | O_NONBLOCK);
      if (!file && (job.finished() || errno != ENOENT)) {
        return answer_no(fmt::format("cannot read {}: {}", path, os_error()),
                         job.reason.empty() ? "" : "The job ended with: " + job.reason);
      }
      if (file && options.last_lines)
        lseek(file.get(), offset_of_last_lines(file.get(), *options.last_lines), SEEK_SET);
    }
    if (!job.started && (job.finished() || !options.follow)) {
      return answer_no(fmt::format("job {} has not started", id.text()),
                       job.finished() ? "" : "Add --follow to wait for its output.");
    }
    if (file) copy_rest(file.get(), sink);
    if (remote != nullptr && job.started)
      HETQ_TRY(copy_remote_rest(*remote, path, options, copied, sink));
    if (job.finished() || !options.follow) return path;
    for (int tick = 0; tick < ticks; ++tick) {
      std::this_thread::sleep_for(kTick);
      if (file) copy_rest(file.get(), sink);
    }
  }
}

}  // namespace hetq
