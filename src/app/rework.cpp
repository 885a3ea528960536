#include "app/rework.hpp"

#include <fmt/format.h>

#include "app/jobs.hpp"
#include "app/submit.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/request_text.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

/// The flags that give a waiting Slurm job those needs, in place of the needs themselves.
Result<Strings> compile_change(Engine& engine, const Job& job, Strings flags, Cluster& cluster,
                               const Progress& progress) {
  if (!job.pending())
    return answer_no(fmt::format("job {} has started", job.id.text()),
                     "Its needs can no longer change.");
  // Only what needs bear on is compiled again; Slurm keeps the rest as it is.
  const Request& asked = *job.request;
  Request before{.gpus = asked.gpus,
                 .gpus_per_node = asked.gpus_per_node,
                 .constraint = asked.constraint,
                 .partitions = asked.partitions,
                 .exclude = asked.exclude,
                 .account = asked.account};
  if (asked.min_nodes > 1) before.min_nodes = before.max_nodes = asked.min_nodes;
  if (job.time_limit < kForever) before.time_limit = job.time_limit;
  Strings merged = request_flags(before);
  std::ranges::copy_if(flags, std::back_inserter(merged),
                       [](const std::string& flag) { return !flag.ends_with('='); });
  const Query query =
      HETQ_TRY(make_query(HETQ_TRY(read_request(settings_of(merged), {})), cluster));
  const Plan plan = HETQ_TRY(compile_for_slurm(query, cluster, engine));
  for (const std::string& note : plan.notes) progress.say("hetq: " + note);
  std::erase_if(flags, [](const std::string& flag) {
    return !is_control_option(cut(flag, '=').first.substr(2));
  });
  std::ranges::move(changed_flags(before, plan.request), std::back_inserter(flags));
  return flags;
}

}  // namespace

Status update_jobs(Engine& engine, const std::vector<JobId>& ids, Settings changes,
                   const Progress& progress) {
  Strings flags;
  for (Setting& setting : changes) {
    if (setting.name == "nice" && setting.value.empty()) setting.value = "100";
    if (setting.name == "begin" && !setting.value.empty())
      setting.value =
          std::to_string(HETQ_TRY(at(setting.place, parse_moment(setting.value, clock_now())))
                             .time_since_epoch()
                             .count());
    flags.push_back(fmt::format("--{}={}", setting.name, setting.value));
  }
  std::erase_if(changes, [](const Setting& setting) { return setting.value.empty(); });
  const Request asked = HETQ_TRY(read_request(changes, {}));
  HETQ_TRY(read_control(changes));
  const std::vector<Job> jobs = HETQ_TRY(engine.jobs({.ids = ids}));
  HETQ_TRY(check_found(ids, jobs));
  std::optional<Cluster> cluster;
  if (engine.speaks_slurm() && !(asked.constraint + asked.prefer).empty())
    cluster = HETQ_TRY(engine.cluster(Detail::kAccess));
  const bool needs = cluster && (mentions_needs(asked.constraint, *cluster) ||
                                 mentions_needs(asked.prefer, *cluster));
  for (const JobId& id : ids) {
    const Job& job = *std::ranges::max_element(jobs, {}, [&](const Job& each) {
      return std::pair(selects({{id}}, each), each.pending());
    });
    HETQ_TRY(engine.update(
        id, needs ? HETQ_TRY(compile_change(engine, job, flags, *cluster, progress)) : flags,
        progress));
  }
  return {};
}

Result<std::vector<JobId>> run_again(Engine& engine, const std::vector<JobId>& ids,
                                     bool only_failed) {
  std::vector<Job> jobs = HETQ_TRY(engine.jobs({.ids = ids}));
  HETQ_TRY(check_found(ids, jobs));
  if (std::ranges::none_of(jobs, &Job::finished))
    return answer_no(fmt::format("job {} has not ended", ids.front().text()),
                     "Wait for it, or cancel it first.");
  std::erase_if(jobs, [&](const Job& job) {
    return !job.finished() || (only_failed && job.state == "COMPLETED");
  });
  return jobs.empty() ? std::vector<JobId>() : HETQ_TRY(engine.retry(jobs));
}

}  // namespace hetq
