#include <fmt/format.h>

#include "engine/local/daemon/job_calls.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

/// Other callers are served between one reply and the next.
constexpr size_t kJobsPerReply = 2000;
constexpr size_t kBytesPerJob = 1000;  ///< A larger spec counts as several.
constexpr size_t kMostSelected = 2'000'000;

Status add_job(Queue& queue, JobRecord job, Time now, Reply& reply) {
  if (job.pending()) {
    const Standing standing = queue.scheduler().standing(job.key, now);
    job.outcome.reason = job.held == HeldBy::kOperator ? "JobHeldAdmin" : wait_word(standing.wait);
    job.priority = std::llround(standing.priority);
  }
  if (reply.specs.empty() || reply.specs.back().id != job.spec)
    reply.specs.push_back(*HETQ_TRY(queue.table().spec(job.spec)));
  reply.jobs.push_back(std::move(job));
  return {};
}

Result<std::vector<JobKey>> selected_keys(JobTable& table, const Selection& selection) {
  if (!selection.keys.empty()) return selection.keys;
  if (selection.last_ended > 0) return table.store().last_ended(selection.last_ended);
  if (selection.ids.empty())
    return table.store().keys_since(selection.since, selection.whole_arrays);
  std::vector<JobKey> keys;
  const Allowance allowance;
  for (const JobId& id : selection.ids) {
    HETQ_TRY(allowance.check());
    std::ranges::copy(HETQ_TRY(table.keys_of(id)), std::back_inserter(keys));
    if (keys.size() > kMostSelected)
      return bad_input(fmt::format("those ids name more than {} jobs", kMostSelected),
                       "Ask for fewer at a time.");
  }
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

}  // namespace

Result<Reply> list_jobs(Queue& queue, const Selection& selection) {
  JobTable& table = queue.table();
  const std::vector<JobKey> keys = HETQ_TRY(selected_keys(table, selection));
  const Time now = clock_now();
  Reply reply;
  auto key = keys.begin();
  for (size_t weight = 0; key != keys.end() && weight < kJobsPerReply; ++key) {
    JobRecord job = HETQ_TRY(table.get(*key));
    weight += 1 + job.outcome.steps.size() / 4;
    const size_t specs_before = reply.specs.size();
    std::vector<JobRecord> runs;
    if (selection.earlier_runs && job.restarts > 0)
      HETQ_TRY(table.store().visit_earlier_runs(
          *key, [&](JobRecord run) { runs.push_back(std::move(run)); }));
    runs.push_back(std::move(job));
    for (JobRecord& run : runs) HETQ_TRY(add_job(queue, std::move(run), now, reply));
    for (size_t i = specs_before; i < reply.specs.size(); ++i)
      weight += encode(reply.specs[i]).size() / kBytesPerJob;
  }
  reply.more.assign(key, keys.end());
  return reply;
}

Result<Reply> show_job(Queue& queue, JobRecord job) {
  Reply reply;
  HETQ_TRY(add_job(queue, std::move(job), clock_now(), reply));
  return reply;
}

Result<Reply> read_launch(Queue& queue, const Principal& caller, const JobId& id) {
  const std::vector<JobKey> keys = HETQ_TRY(queue.table().keys_of(id));
  if (keys.empty()) return Reply{.refusals = {{id, Refusal::Why::kUnknown}}};
  const SpecId spec = HETQ_TRY(queue.table().get(keys.front())).spec;
  if (!caller.is_operator && HETQ_TRY(queue.table().spec(spec))->owner.uid != caller.who.uid)
    return Reply{.refusals = {{id, Refusal::Why::kDenied}}};
  return Reply{.launch = HETQ_TRY(queue.table().store().launch(spec))};
}

}  // namespace hetq
