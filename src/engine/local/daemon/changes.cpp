#include <fmt/format.h>

#include <csignal>

#include "engine/local/daemon/job_calls.hpp"
#include "slurmtext/options.hpp"

namespace hetq {
namespace {

using Kind = Change::Kind;
using Why = Refusal::Why;

Error error_for(Why why, const std::string& id) {
  const auto no = [&](std::string_view what, const char* remedy) {
    return answer_no(fmt::format("job {} {}", id, what), remedy).error();
  };
  switch (why) {
    case Why::kDenied:
      return no("is not yours to change in that way",
                "Only its owner or an operator may; and only an operator may extend a running job, "
                "or lift an operator's hold.");
    case Why::kFinished: return no("has already ended", "`hetq retry` runs it again.");
    case Why::kNotStarted: return no("has not started", "`hetq jobs` says why it waits.");
    case Why::kStarted:
      return no("has started", "Only a running job's time limit, name and comment can change.");
    case Why::kNotBatch:
      return no("cannot be requeued",
                "Only a batch job can, and while it runs only without --no-requeue.");
    default:
      return answer_no(fmt::format("there is no job {}", id),
                       "`hetq jobs --all` lists recent jobs.")
          .error();
  }
}

/// A new count of GPUs or size of memory replaces the old, however that was written.
Strings merged_flags(Strings flags, const Strings& changes) {
  const std::vector<Strings> rivals = {
      {"mem", "mem-per-cpu", "mem-per-gpu"},
      {"gpus", "gres", "gpus-per-node", "gpus-per-task", "gpus-per-socket", "share-gpu"},
      {"cpus-per-task", "cpus-per-gpu"},
      {"requeue", "no-requeue"}};
  const Settings settings = settings_of(changes);
  for (const Setting& setting : settings) {
    set_flag(flags, setting.name, "");
    for (const Strings& group : rivals) {
      for (const std::string& name : contains(group, setting.name) ? group : Strings())
        set_flag(flags, name, "");
    }
  }
  std::ranges::copy_if(changes, std::back_inserter(flags),
                       [](const std::string& flag) { return !flag.ends_with('='); });
  return flags;
}

class Changer {
 public:
  Changer(Queue& queue, const Principal& caller, const Change& change)
      : queue_(queue), caller_(caller), change_(change) {}

  /// Returns why not, or nothing if it is done.
  Result<std::optional<Why>> apply(JobKey key) {
    JobRecord job = HETQ_TRY(queue_.table().get(key));
    const std::shared_ptr<const Spec> spec = HETQ_TRY(queue_.table().spec(job.spec));
    const bool own = spec->owner.uid == caller_.who.uid;
    if (!own && !caller_.is_operator) return Why::kDenied;
    const bool requeues = change_.kind == Kind::kRequeue || change_.kind == Kind::kRequeueHeld;
    if (job.finished() && !requeues) return Why::kFinished;
    if (change_.kind == Kind::kUpdate) return update(std::move(job), *spec);
    if (change_.kind == Kind::kCancel) {
      job.cancelled_by = caller_.who.uid;
      queue_.stop(std::move(job), JobState::kCancelled, "");
      return {};
    }
    if (job.pending() && (requeues || change_.kind == Kind::kSignal)) return Why::kNotStarted;
    if (change_.kind == Kind::kSignal) {
      queue_.send_signal(job, change_.signal);
      return {};
    }
    if (requeues &&
        (spec->mode != Mode::kBatch || (job.running() && contains(spec->flags, "--no-requeue"))))
      return Why::kNotBatch;
    if (job.held == HeldBy::kOperator && !caller_.is_operator) return Why::kDenied;
    const bool holds = change_.kind == Kind::kHold || change_.kind == Kind::kRequeueHeld;
    job.held = holds ? (own ? HeldBy::kUser : HeldBy::kOperator) : HeldBy::kNobody;
    HETQ_TRY(requeues ? queue_.requeue(std::move(job)) : queue_.refresh(std::move(job)));
    return {};
  }

  Strings warnings;

 private:
  Result<std::optional<Why>> update(JobRecord job, const Spec& spec) {
    if (job.running()) {
      const Strings changeable = {"time",     "job-name", "comment",
                                  "throttle", "requeue",  "no-requeue"};
      for (const Setting& setting : settings_of(change_.flags)) {
        if (!contains(changeable, setting.name)) return Why::kStarted;
      }
      const JobOptions asked = HETQ_TRY(read_job_options(merged_flags({}, change_.flags)));
      if (asked.request.time_limit > job.run.limit && !caller_.is_operator) return Why::kDenied;
      job.run.limit = asked.request.time_limit.value_or(job.run.limit);
    }
    auto known = revised_.find(spec.id);
    if (known == revised_.end()) {
      Spec revised = spec;
      revised.flags = merged_flags(spec.flags, change_.flags);
      HETQ_TRY(check_flags(revised.flags));
      // An operator may let a running job go past its partition's limit.
      if (job.pending()) warnings = HETQ_TRY(queue_.admission().admit(revised, caller_)).warnings;
      HETQ_TRY(queue_.table().store().revise(revised));
      known = revised_.emplace(spec.id, revised.id).first;
    }
    job.spec = known->second;
    HETQ_TRY(queue_.refresh(std::move(job)));
    return {};
  }

  Queue& queue_;
  const Principal& caller_;
  const Change& change_;
  std::map<SpecId, SpecId> revised_;
};

}  // namespace

Result<Reply> change_jobs(Queue& queue, const Principal& caller, const Change& change) {
  if (change.kind == Kind::kSignal && (change.signal.number < 1 || change.signal.number >= NSIG))
    return bad_input("there is no such signal", "Give a name such as USR1.");
  HETQ_TRY(check_flags(change.flags));
  Changer changer(queue, caller, change);
  Reply reply;
  const Allowance allowance;
  for (const JobId& id : change.ids) {
    HETQ_TRY(allowance.check());
    std::vector<JobKey> keys = HETQ_TRY(queue.table().keys_of(id));
    // An array's waiting tasks, whose changes are checked, come first.
    std::ranges::reverse(keys);
    std::optional<Refusal> refusal = Refusal{id, Why::kUnknown};
    for (const JobKey key : keys) {
      const Result<std::optional<Why>> why_not = changer.apply(key);
      if (!why_not) {
        refusal = {id, Why::kInvalid, why_not.error()};
        break;
      }
      if (!*why_not) refusal.reset();
      if (refusal && (refusal->why == Why::kUnknown || refusal->why == Why::kFinished))
        refusal->why = **why_not;
    }
    if (refusal && refusal->why != Why::kInvalid)
      refusal->error = error_for(refusal->why, id.text());
    if (refusal) reply.refusals.push_back(std::move(*refusal));
  }
  reply.warnings = std::move(changer.warnings);
  return reply;
}

}  // namespace hetq
