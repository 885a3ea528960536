#include "engine/local/daemon/server.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "engine/local/daemon/job_calls.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

using std::chrono::milliseconds;

constexpr Duration kIdleExit = std::chrono::minutes(5);
constexpr Duration kRetryDelay{2};
/// The longest that a start or an end stays unsynced when no caller waits for it.
constexpr milliseconds kSyncDelay{100};

}  // namespace

void log_line(std::string_view text) {
  write_all(STDERR_FILENO, fmt::format("{} {}\n", iso_time(clock_now()), printable(text)));
}

Server::Server(Loop& loop, const LocalPaths& paths, Setup setup, Inventory inventory, Store store,
               const Surroundings& where)
    : loop_(loop),
      setup_(std::move(setup)),
      shared_(where.shared),
      inventory_(std::move(inventory)),
      queue_(loop, paths, std::move(store), inventory_, where, [this] { wake(); }),
      upkeep_(inventory_, queue_),
      gpu_watch_(loop, setup_.machine.devices, upkeep_, [this] { wake(); }),
      timer_(loop.timer()),
      sync_timer_(loop.timer()) {}

Status Server::recover() {
  HETQ_TRY(upkeep_.load());
  return queue_.recover();
}

void Server::open(Fd listener, bool exit_when_idle) {
  exit_when_idle_ = exit_when_idle;
  reception_.emplace(loop_, std::move(listener), shared_, inventory_.cluster.operators,
                     [this] { wake(); });
  turn();
}

void Server::sync() { static_cast<void>(queue_.table().store().sync()); }

void Server::wake() {
  if (!std::exchange(woken_, true)) loop_.post([this] { turn(); });
}

void Server::turn() {
  woken_ = false;
  if (reception_->serve(
          [this](const Guest& visit, const std::string& bytes) { serve(visit, bytes); }))
    wake();
  // A batch job's submitter need not wait for its start.
  if (!promises_.empty()) send_replies(queue_.table().flush());
  const bool gpus_wanted = queue_.scheduler().gates().gpus_wanted();
  const bool informed = (!gpus_wanted && describing_.empty()) || gpu_watch_.fresh();
  const bool rested = !trouble_ || std::chrono::steady_clock::now() >= retry_at_;
  const auto next = queue_.advance((informed || !gpus_wanted) && rested);
  if (!next) {
    if (!trouble_) log_line(next.error().cause);
    if (rested) retry_at_ = std::chrono::steady_clock::now() + kRetryDelay;
    trouble_ = next.error();
  } else if (rested) {
    trouble_.reset();
  }
  std::set<JobKey> families = queue_.take_touched();
  if (informed || !gpus_wanted) families.merge(std::exchange(newly_awaited_, {}));
  for (const JobKey family : families) settle_waiters(family);
  for (const Guest& visit : informed ? std::exchange(describing_, {}) : std::vector<Guest>())
    visit->answer(description(visit->caller));
  send_replies(queue_.table().flush());
  if (!families.empty() && !std::exchange(sync_planned_, true)) {
    sync_timer_->set(kSyncDelay, [this] {
      sync_planned_ = false;
      sync();
    });
  }
  gpu_watch_.plan(queue_.scheduler().gates().gpus_wanted());
  arm(next);
}

void Server::arm(const Result<std::optional<Time>>& next) {
  if (trouble_) return timer_->set(kRetryDelay, [this] { wake(); });
  if (*next) {
    // The wall clock may be set, so a long wait is taken in parts.
    const auto left = std::chrono::ceil<milliseconds>(std::min(**next, clock_now() + kIdleExit) -
                                                      std::chrono::system_clock::now());
    if (left <= milliseconds(0)) return wake();
    if (queue_.scheduler().gates().size() > 0) return timer_->set(left, [this] { wake(); });
  }
  if (exit_when_idle_ && queue_.scheduler().gates().size() == 0)
    return timer_->set(kIdleExit, [this] { loop_.stop(); });
  timer_->cancel();
}

void Server::send_replies(const Status& stored) {
  if (promises_.empty()) return;
  const Status synced = queue_.table().store().sync();
  for (auto& [visit, reply, needs_flush] : std::exchange(promises_, {})) {
    if (!synced || (needs_flush && !stored)) {
      reply.error = synced ? stored.error() : synced.error();
      reply.error->remedy += " The change holds for now, but a restart may undo it.";
    }
    visit->answer(std::move(reply));
  }
}

void Server::serve(const Guest& visit, const std::string& bytes) {
  Result<Call> call = decode<Call>(bytes);
  if (!call) return visit->answer({.error = call.error()});
  const Operation operation = call->operation;
  const bool other_site = !shared_ && !setup_.rehearsal && call->site_hash &&
                          call->site_hash != std::hash<std::string>()(setup_.site_text);
  if (other_site)
    visit->warnings = {
        "the daemon started with another site file; run `hetq daemon --stop` to apply this one"};
  Result<std::optional<Reply>> reply = dispatch(visit, std::move(*call));
  if (!reply) return visit->answer({.error = reply.error()});
  if (!*reply) return;
  if (operation == Operation::kList || operation == Operation::kReadLaunch)
    return visit->answer(std::move(**reply));
  promises_.emplace_back(visit, std::move(**reply), operation == Operation::kChange);
}

/// Nothing is returned for a call that is answered later.
Result<std::optional<Reply>> Server::dispatch(const Guest& visit, Call call) {
  const Principal& caller = visit->caller;
  if (call.operation == Operation::kStop) {
    if (!caller.is_operator) return answer_no("only an operator may stop this daemon", "");
    loop_.stop();  // The connection ends with the process, which is how the caller learns of that.
    return std::nullopt;
  }
  if (call.version != kProtocolVersion) {
    return engine_failure("the daemon is another version of hetq",
                          shared_ ? "An operator must restart it; running jobs carry on."
                                  : "Run `hetq daemon --stop`; running jobs carry on.");
  }
  switch (call.operation) {
    case Operation::kDescribe:
      gpu_watch_.doubt();
      describing_.push_back(visit);
      return std::nullopt;
    case Operation::kSubmit: return submit(visit, std::move(call.job).value_or(NewJob()));
    case Operation::kList: return list_jobs(queue_, call.selection);
    case Operation::kChange: return change_jobs(queue_, caller, call.change.value_or(Change()));
    case Operation::kReadLaunch:
      return read_launch(queue_, caller,
                         call.selection.ids.empty() ? JobId() : call.selection.ids.front());
    case Operation::kSetService:
      if (!call.service) break;
      HETQ_TRY(upkeep_.set_service(caller, *call.service));
      return Reply();
    case Operation::kReserve:
      return Reply{.warnings =
                       HETQ_TRY(upkeep_.reserve(caller, call.reservation.value_or(Reservation())))};
    case Operation::kUnreserve:
      HETQ_TRY(upkeep_.unreserve(caller, call.reservation.value_or(Reservation()).name));
      return Reply();
    case Operation::kAwaitStart:
    case Operation::kAwaitEnd: HETQ_TRY(await(visit, call)); return std::nullopt;
    default: break;
  }
  return bad_input("the call is malformed", "Use the hetq command.");
}

Result<std::optional<Reply>> Server::submit(const Guest& visit, NewJob job) {
  const bool answered_after_pass = job.mode != Mode::kBatch && !job.trial;
  Reply reply = HETQ_TRY(queue_.submit(visit->caller, std::move(job)));
  const Spec& spec = reply.specs.front();
  if (spec.size.gpus > 0) gpu_watch_.doubt();
  std::ranges::copy(setup_.machine.problems, std::back_inserter(reply.warnings));
  if (!answered_after_pass) return reply;
  newly_awaited_.insert(spec.family);
  waiters_.emplace(JobKey(spec.family), Waiter{visit, Operation::kAwaitStart, reply, true});
  return std::nullopt;
}

Status Server::await(const Guest& visit, const Call& call) {
  const JobKey key = call.selection.keys.empty() ? JobKey{} : call.selection.keys.front();
  const JobRecord job = HETQ_TRY(queue_.table().get(key));
  const bool own = HETQ_TRY(queue_.table().spec(job.spec))->client == visit->caller.pid &&
                   HETQ_TRY(queue_.table().spec(job.spec))->owner.uid == visit->caller.who.uid;
  newly_awaited_.insert(job.family);
  const auto waiter = waiters_.emplace(job.family, Waiter{visit, call.operation});
  visit->on_leaving = [this, key, waiter, own] {
    const bool was_to_start = waiter->second.operation == Operation::kAwaitStart;
    waiters_.erase(waiter);
    const auto left = queue_.table().get(key);
    if (own && was_to_start && left && left->pending())
      queue_.stop(*left, JobState::kCancelled, "its client went away");
  };
  return {};
}

void Server::settle_waiters(JobKey family) {
  for (auto [waiter, end] = waiters_.equal_range(family); waiter != end;) {
    const Result<bool> answered = try_answer(family, waiter->second);
    if (!answered) waiter->second.visit->answer({.error = answered.error()});
    waiter = answered.value_or(true) ? waiters_.erase(waiter) : std::next(waiter);
  }
}

Result<bool> Server::try_answer(JobKey family, Waiter& waiter) {
  JobTable& table = queue_.table();
  const bool to_end = waiter.operation == Operation::kAwaitEnd;
  if (to_end && queue_.scheduler().gates().has_family(family)) return false;
  const Family whole = *HETQ_TRY(table.store().family_of(family));
  if (to_end && whole.size > 1) HETQ_TRY(table.flush());
  JobRecord job =
      HETQ_TRY(to_end && whole.size > 1 ? table.store().worst_of(whole) : table.get(family));
  if (job.pending() && !waiter.at_once) return false;
  Reply shown = HETQ_TRY(show_job(queue_, std::move(job)));
  waiter.reply.jobs = std::move(shown.jobs);
  waiter.reply.specs = std::move(shown.specs);
  waiter.visit->on_leaving = {};
  promises_.emplace_back(waiter.visit, std::move(waiter.reply), false);
  return true;
}

Reply Server::description(const Principal& caller) const {
  Description description{setup_, upkeep_.status(), inventory_.cluster.reservations,
                          caller.who.user};
  std::erase_if(description.reservations,
                [now = clock_now()](const Reservation& each) { return each.end <= now; });
  Reply reply{.description = std::move(description)};
  if (trouble_) reply.warnings.push_back("no job can start: " + trouble_->cause);
  return reply;
}

}  // namespace hetq
