#include "engine/local/client/submit.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/local/client/attendant.hpp"
#include "engine/local/client/job_options.hpp"
#include "engine/local/environment.hpp"
#include "match/policy.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

class Submitter {
 public:
  Submitter(const Client& client, const Submission& submission, Voice voice,
            const Progress& progress)
      : client_(client), submission_(submission), voice_(voice), progress_(progress) {}

  Result<Reply> send(bool trial) {
    HETQ_TRY(check_options());
    if (voice_ == Voice::kHetq) HETQ_TRY(check_job_files(submission_));
    NewJob job = HETQ_TRY(new_job(submission_));
    job.trial = trial;
    Reply reply = HETQ_TRY(client_.call({.operation = Operation::kSubmit, .job = std::move(job)}));
    // Programs read what Slurm's commands print, so those advise only people.
    const bool advises = voice_ != Voice::kSlurm || isatty(STDERR_FILENO) != 0;
    for (const std::string& warning : reply.warnings) {
      if (advises || warning.starts_with(kPolicyWarning)) say("warning: " + warning);
    }
    if (!advises) return reply;
    for (const std::string& note : submission_.has("quiet") ? Strings() : reply.notes) say(note);
    return reply;
  }

  Result<int> run() {
    if (const auto job = enclosing_job(submission_)) return run_step(*job);
    const Reply reply = HETQ_TRY(send(false));
    key_ = reply.specs.front().family;
    if (submission_.command != SlurmCommand::kSbatch) return run_attached(reply.jobs.front());
    progress_.accepted(JobId(std::to_string(number_of(key_))), "");
    if (!submission_.has("wait")) return 0;
    const JobRecord job = HETQ_TRY(await(Operation::kAwaitEnd));
    const int status = job.outcome.wait_status;
    if (job.outcome.state == JobState::kCompleted) return 0;
    return !job.run.started || (voice_ == Voice::kSlurm && WIFSIGNALED(status))
               ? 1
               : shell_status(status);
  }

 private:
  void say(std::string_view text) const { tell(voice_, submission_.command, text); }

  void report(std::string_view text) const {
    if (!submission_.has("quiet")) say(fmt::format(fmt::runtime(text), number_of(key_)));
  }

  Status check_options() const {
    // A rehearsal stands for a cluster, on which those options do have an effect.
    const bool silent = voice_ == Voice::kSlurm && !env_value(kRehearsalVariable).empty() &&
                        isatty(STDERR_FILENO) == 0;
    for (const std::string& notice : HETQ_TRY(check_local_options(submission_))) {
      if (!silent) say(notice);
    }
    return {};
  }

  Result<JobRecord> await(Operation operation, std::optional<Duration> timeout = {}) const {
    return std::move(
        HETQ_TRY(client_.call({.operation = operation, .selection = {.keys = {key_}}}, timeout))
            .jobs.front());
  }

  Result<std::string> keeper_of(const JobRecord& job) const {
    if (job.running()) return client_.paths().keeper(job.run.keeper);
    return at(
        "revoked",
        answer_no(fmt::format("job {} was cancelled before it started", number_of(key_)), ""));
  }

  Result<JobRecord> await_start() const {
    const Setting* immediate = find_setting(submission_.settings(), "immediate");
    const Duration patience(immediate != nullptr ? to_integer(immediate->value).value_or(0) : 0);
    if (immediate == nullptr || patience > Duration(0)) {
      if (submission_.command == SlurmCommand::kSalloc) report("Pending job allocation {}");
      report("job {} queued and waiting for resources");
      auto job = await(Operation::kAwaitStart,
                       immediate != nullptr ? std::optional(patience) : std::nullopt);
      if (job && job->running()) report("job {} has been allocated resources");
      if (job || immediate == nullptr) return job;
    }
    HETQ_TRY(client_.call({.operation = Operation::kChange,
                           .change = Change{.ids = {JobId(std::to_string(number_of(key_)))}}}));
    return at("immediate",
              answer_no("the job cannot start at once", "Leave --immediate out to wait for it."));
  }

  Result<int> run_attached(JobRecord job) {
    if (job.pending()) job = HETQ_TRY(await_start());
    Attendance attendance{submission_,
                          voice_,
                          {.verb = Order::Verb::kHold, .job = key_},
                          exported_environment(submission_, true),
                          HETQ_TRY(keeper_of(job))};
    attendance.relocate = [this]() -> Result<std::string> {
      return keeper_of(HETQ_TRY(await(Operation::kAwaitStart)));
    };
    const bool allocates = submission_.command == SlurmCommand::kSalloc;
    if (allocates) report("Granted job allocation {}");
    if (submission_.has("no-shell")) return 0;
    if (!allocates) {
      attendance.request.flags = HETQ_TRY(step_flags(submission_, true));
      int tasks = 0;
      for (const NodeGrant& node : job.run.nodes) tasks += node.tasks;
      attendance.request.flags.push_back(fmt::format("--ntasks={}", tasks));
    }
    const int status = HETQ_TRY(attend(std::move(attendance)));
    if (allocates) report("Relinquishing job allocation {}");
    // So that the next command sees the job ended. Its status stands even if the daemon has failed.
    constexpr Duration kLongestEnd{30};
    const auto ended = await(Operation::kAwaitEnd, kLongestEnd);
    if (ended && ended->outcome.state == JobState::kOutOfMemory)
      say("error: " + ended->outcome.reason);
    return status;
  }

  Result<int> run_step(const JobId& id) {
    HETQ_TRY(check_options());
    key_ = JobKey{id.number()};
    const auto locate = [&]() -> Result<std::string> {
      for (const ListedJob& job : HETQ_TRY(client_.list({.ids = {id}}))) {
        const int64_t raw = raw_id(job.asked->spec, job.record);
        if (!job.record.running() || (!id.task() && raw != id.number())) continue;
        if (job.asked->spec.owner.uid != getuid())
          return at("jobid", answer_no("Access/permission denied",
                                       "Only a job's owner can start steps in it."));
        key_ = JobKey{raw};
        return client_.paths().keeper(job.record.run.keeper);
      }
      return at("jobid", answer_no(fmt::format("job {} is not running", id.text()),
                                   "`hetq jobs` lists the jobs."));
    };
    // Within the job, no daemon is needed.
    const std::string folder =
        submission_.has("jobid") ? HETQ_TRY(locate()) : env_value(kKeeperVariable);
    const Order request{.verb = Order::Verb::kOpenStep,
                        .job = key_,
                        .flags = HETQ_TRY(step_flags(submission_, false))};
    return attend({submission_, voice_, request,
                   exported_environment(submission_, submission_.has("jobid")), folder, locate});
  }

  const Client& client_;
  const Submission& submission_;
  const Voice voice_;
  const Progress& progress_;
  JobKey key_{};
};

}  // namespace

std::optional<JobId> enclosing_job(const Submission& submission) {
  if (submission.command != SlurmCommand::kSrun) return std::nullopt;
  if (submission.has("jobid")) return JobId(value_of(submission.settings(), "jobid"));
  const bool inside = !env_value(kKeeperVariable).empty() && !env_value("SLURM_JOB_ID").empty();
  return inside ? std::optional(JobId(env_value("SLURM_JOB_ID"))) : std::nullopt;
}

Result<Reply> try_locally(const Client& client, const Submission& submission, Voice voice,
                          const Progress& progress) {
  return Submitter(client, submission, voice, progress).send(true);
}

Result<int> submit_locally(const Client& client, const Submission& submission, Voice voice,
                           const Progress& progress) {
  return Submitter(client, submission, voice, progress).run();
}

}  // namespace hetq
