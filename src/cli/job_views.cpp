#include "cli/job_views.hpp"

#include <fmt/format.h>

#include "app/forecaster.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/control_text.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

using Row = std::vector<Cell>;

Colour state_colour(const Job& job) {
  if (job.state == "RUNNING") return Colour::kGood;
  if (job.state == "COMPLETED") return Colour::kDim;
  return job.finished() ? Colour::kBad : Colour::kWarn;
}

Row job_row(const Job& job, const Outlook& outlook, Time now) {
  std::string gpus = job.gpus > 0 ? std::to_string(job.gpus) : "";
  if (job.gpus > 0 && !job.gpu.empty()) gpus += " x " + job.gpu;
  std::string remark = job.reason;
  if (job.state == "FAILED" && job.exit_code > 0 && (remark.empty() || remark == "NonZeroExitCode"))
    remark = fmt::format("exit status {}", *job.exit_code);
  return {job.id.text(),
          job.name,
          job.user,
          {job.state, state_colour(job)},
          job.started ? duration_flag(std::max(Duration(0), job.ended.value_or(now) - *job.started))
                      : "",
          job.time_limit && job.time_limit != kForever ? duration_flag(*job.time_limit) : "",
          job.pending() && outlook.start ? range_words(from_now(*outlook.start, now)) : "",
          outlook.finish ? range_words(from_now(*outlook.finish, now)) : "",
          std::to_string(job.cpus),
          gpus,
          job.partition,
          job.nodes,
          remark};
}

/// One job that stands for all these tasks of an array.
Job array_summary(std::span<const Job> parts) {
  constexpr size_t kLongestRange = 24;
  const auto rank = [](const Job& job) {
    return job.finished() ? (job.state == "COMPLETED" ? 3 : 2) : static_cast<int>(job.pending());
  };
  Job summary = *std::ranges::min_element(parts, {}, rank);
  std::vector<int> tasks;
  std::map<std::string, size_t> counts;
  Strings nodes;
  for (const Job& part : parts) {
    const std::vector<int> own = tasks_in(part.id);
    tasks.insert(tasks.end(), own.begin(), own.end());
    counts[part.finished()  ? (part.state == "COMPLETED"   ? "done"
                               : part.state == "CANCELLED" ? "cancelled"
                                                           : "failed")
           : part.pending() ? "waiting"
                            : "running"] += own.size();
    if (part.started && part.gpu != summary.gpu) summary.gpu.clear();
    if (part.started)
      summary.started = std::min(summary.started.value_or(*part.started), *part.started);
    if (summary.ended) summary.ended = std::max(summary.ended, part.ended);
    if (!part.finished() && !part.nodes.empty()) add_unique(nodes, part.nodes);
  }
  std::ranges::sort(tasks);
  const std::string range = fold_tasks(tasks);
  summary.id = JobId(
      fmt::format("{}_[{}]", summary.id.number(), range.size() > kLongestRange ? "..." : range));
  summary.nodes = fold_hosts(expand_hosts(join(nodes, ",")).value_or(Strings()));
  std::string progress = fmt::format("{}/{} done", counts["done"], tasks.size());
  for (const char* kind : {"running", "failed", "cancelled"}) {
    if (counts[kind] > 0) progress += fmt::format(", {} {}", counts[kind], kind);
  }
  summary.reason = summary.pending() ? fmt::format("{}; {}", progress, summary.reason) : progress;
  return summary;
}

/// The first start and the last finish of those that have not ended.
Outlook array_outlook(std::span<const Job> parts, std::span<const Outlook> outlooks) {
  Outlook all;
  bool all_finish = true;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [start, finish, length, extrapolated] = outlooks[i];
    all_finish &= parts[i].finished() || finish;
    if (start && (!all.start || start->p50 < all.start->p50)) all.start = start;
    if (finish && (!all.finish || finish->p50 > all.finish->p50)) all.finish = finish;
  }
  if (!all_finish) all.finish.reset();
  return all;
}

std::string comparisons_view(const std::vector<Job>& jobs, Screen screen) {
  std::string text;
  for (const ComparedRuns& runs : compare_runs(jobs)) {
    std::vector<Row> rows;
    for (const Job* job : runs) {
      const auto speed = relative_speed(*job, runs);
      rows.push_back(
          {job->gpu, job->id.text(), speed ? duration_flag(*job->ended - *job->started) : "",
           speed ? Cell(fmt::format("{:.2f}x", *speed)) : Cell(job->state, state_colour(*job))});
    }
    text +=
        fmt::format("\n{} by GPU:\n{}", printable(runs.front()->name),
                    render_table({{"GPU"}, {"ID"}, {"TIME"}, {"SPEED"}}, std::move(rows), screen));
  }
  return text;
}

}  // namespace

std::string jobs_view(const JobList& list, bool each_task, Screen screen) {
  const std::vector<Job>& jobs = list.jobs;
  if (jobs.empty()) return "No jobs.\n";
  std::vector<Row> rows;
  for (auto first = jobs.begin(), end = first; first != jobs.end(); first = end) {
    const bool in_array = !each_task && first->id.text().contains("_");
    end = in_array
              ? std::find_if(first, jobs.end(),
                             [&](const Job& job) { return job.id.number() != first->id.number(); })
              : first + 1;
    const bool several = in_array && (end - first > 1 || !first->id.task());
    const auto outlooks =
        std::span(list.outlooks).subspan(static_cast<size_t>(first - jobs.begin()));
    rows.push_back(job_row(several ? array_summary({first, end}) : *first,
                           array_outlook({first, end}, outlooks), list.now));
  }
  return render_table({{"ID"},
                       {"NAME"},
                       {"USER", 1},
                       {"STATE"},
                       {"TIME"},
                       {"LIMIT", 5},
                       {"STARTS IN"},
                       {"ENDS IN", 2},
                       {"CPUS", 6},
                       {"GPUS"},
                       {"PARTITION", 4},
                       {"NODES", 3},
                       {"REASON"}},
                      std::move(rows), screen) +
         comparisons_view(jobs, screen);
}

std::string usage_view(const UsageReport& report, Screen screen) {
  const std::string since = format_time(report.since, "%F %R");
  if (report.rows.empty()) return fmt::format("No job has run since {}.\n", since);
  std::vector<Row> rows;
  UsageRow all{.user = "total"};
  const auto add = [&](const UsageRow& row) {
    rows.push_back({row.user, row.account, row.gpu, std::to_string(row.jobs),
                    fmt::format("{:.2f}", row.gpu_hours), fmt::format("{:.2f}", row.cpu_hours)});
  };
  for (const UsageRow& row : report.rows) {
    add(row);
    all = {all.user,
           "",
           "",
           all.jobs + row.jobs,
           all.gpu_hours + row.gpu_hours,
           all.cpu_hours + row.cpu_hours};
  }
  if (rows.size() > 1) add(all);
  return render_table(
             {{"USER"}, {"ACCOUNT"}, {"GPU"}, {"JOBS", 1}, {"GPU HOURS"}, {"CPU HOURS", 2}},
             std::move(rows), screen) +
         fmt::format("Since {}.\n", since);
}

std::string reservations_view(const std::vector<Reservation>& reservations, Screen screen) {
  if (reservations.empty()) return "No reservations.\n";
  std::vector<Row> rows;
  for (const Reservation& each : reservations) {
    rows.push_back({each.name, format_time(each.start, "%F %R"), format_time(each.end, "%F %R"),
                    fold_hosts(each.nodes), each.gpus > 0 ? std::to_string(each.gpus) : "",
                    join(each.users, ","), join(each.accounts, ",")});
  }
  return render_table({{"NAME"}, {"START"}, {"END"}, {"NODES"}, {"GPUS"}, {"USERS"}, {"ACCOUNTS"}},
                      std::move(rows), screen);
}

}  // namespace hetq
