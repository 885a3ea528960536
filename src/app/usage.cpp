#include "app/usage.hpp"

#include "app/jobs.hpp"

namespace hetq {

Result<UsageReport> report_usage(Target& target, const std::string& user, Time since) {
  const Time now = target.engine->now();
  std::map<std::tuple<std::string, std::string, std::string>, UsageRow> rows;
  for (const Job& job : HETQ_TRY(list_jobs(*target.engine, {{}, user, since, true}))) {
    if (!job.started || job.nodes.empty() || job.ended.value_or(now) < since) continue;
    const std::chrono::duration<double, std::chrono::hours::period> held =
        job.ended.value_or(now) - std::max(*job.started, since);
    const std::string gpu = job.gpus == 0 ? "" : (job.gpu.empty() ? "unknown" : job.gpu);
    UsageRow& row =
        rows.try_emplace({job.user, job.account, gpu}, UsageRow{job.user, job.account, gpu})
            .first->second;
    ++row.jobs;
    row.gpu_hours += std::max(0.0, held.count()) * job.gpus;
    row.cpu_hours += std::max(0.0, held.count()) * job.cpus;
  }
  UsageReport report{target.name, since};
  for (auto& entry : rows) report.rows.push_back(std::move(entry.second));
  std::ranges::stable_sort(report.rows, std::greater<>(), [](const UsageRow& row) {
    return std::pair(row.gpu_hours, row.cpu_hours);
  });
  return report;
}

}  // namespace hetq
