#include "engine/local/client/local_engine.hpp"

#include "engine/local/client/submit.hpp"
#include "engine/local/daemon/experience.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/job_text.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

class LocalEngine final : public Engine {
 public:
  explicit LocalEngine(Client client) : client_(std::move(client)) {}

  [[nodiscard]] bool speaks_slurm() const override { return false; }
  [[nodiscard]] const Remote* remote() const override { return client_.remote(); }

  Result<Cluster> cluster(Detail /*detail*/) override {
    LocalCluster local = HETQ_TRY(client_.describe());
    if (remote() == nullptr) speeds_path_ = local.speeds_path;
    return std::move(local.cluster);
  }

  Result<std::vector<Job>> jobs(const JobFilter& filter) override {
    constexpr Duration kJustEnded = std::chrono::minutes(5);
    if (filter.live) return listed({});
    std::vector<Job> jobs = HETQ_TRY(listed(
        {filter.ids, {}, filter.since.value_or(now() - kJustEnded), true, filter.earlier_runs}));
    std::erase_if(jobs,
                  [&](const Job& job) { return !filter.user.empty() && filter.user != job.user; });
    return jobs;
  }

  std::vector<Job> history(Cluster& /*cluster*/, bool /*only_own*/) override {
    return listed({.last_ended = kJobsLearnedFrom}).value_or(std::vector<Job>());
  }

  [[nodiscard]] std::string speeds_path() const override { return speeds_path_; }

  Status check(const Submission& submission, const Request& request,
               const Progress& progress) override {
    if (remote() == nullptr)
      return try_locally(client_, asking_for(submission, request), Voice::kHetq, progress)
          .transform([](const Reply&) {});
    return submit_there(submission, request, {"--dry-run"}, progress).transform([](int) {});
  }

  Result<int> submit(const Submission& submission, const Request& request,
                     const Progress& progress) override {
    if (remote() == nullptr)
      return submit_locally(client_, asking_for(submission, request), Voice::kHetq, progress);
    if (submission.command == SlurmCommand::kSrun)
      return become_command(remote(), command_there(submission, request, {}), submission);
    return submit_there(submission, request, {}, progress);
  }

  Status cancel(const std::vector<JobId>& ids, std::optional<int> signal) override {
    const auto kind = signal ? Change::Kind::kSignal : Change::Kind::kCancel;
    const Reply reply = HETQ_TRY(client_.call(
        {.operation = Operation::kChange, .change = Change{kind, ids, {signal.value_or(0)}}}));
    for (const Refusal& refusal : reply.refusals) {
      if (refusal.why != Refusal::Why::kFinished) return Failure(refusal.error);
    }
    return {};
  }

  Status update(const JobId& id, const Strings& flags, const Progress& progress) override {
    return request(
        {.operation = Operation::kChange, .change = Change{Change::Kind::kUpdate, {id}, {}, flags}},
        &progress);
  }

  Status hold(const std::vector<JobId>& ids, bool held) override {
    return request({.operation = Operation::kChange,
                    .change = Change{held ? Change::Kind::kHold : Change::Kind::kRelease, ids}});
  }

  Result<std::vector<JobId>> retry(const std::vector<Job>& jobs) override {
    std::vector<JobId> ids;

    for (const Job& job : jobs) ids.push_back(job.id);
    HETQ_TRY(request({.operation = Operation::kChange,
                      .change = Change{Change::Kind::kRequeue, fold_ids(ids)}}));
    return ids;
  }

  Status set_service(const ServiceChange& change) override {
    return request({.operation = Operation::kSetService, .service = change});
  }

  Status reserve(const Reservation& reservation, const Progress& progress) override {
    return request({.operation = Operation::kReserve, .reservation = reservation}, &progress);
  }

  Status unreserve(const std::string& name) override {
    return request({.operation = Operation::kUnreserve, .reservation = Reservation{name}});
  }

 private:
  [[nodiscard]] Result<std::vector<Job>> listed(Selection selection) const {
    std::vector<Job> jobs;
    for (ListedJob& each : fold_arrays(HETQ_TRY(client_.list(std::move(selection))))) {
      if (each.tasks.size() == 1) each.tasks.clear();
      jobs.push_back(each.job());
    }
    return jobs;
  }

  Status request(Call call, const Progress* progress = nullptr) const {
    Result<Reply> reply = client_.call(std::move(call));
    if (reply && !reply->refusals.empty()) reply = Failure(Error(reply->refusals.front().error));
    if (!reply) reply.error().place.clear();
    for (const std::string& warning : HETQ_TRY(std::move(reply)).warnings) {
      if (progress != nullptr) progress->say("hetq: warning: " + warning);
    }
    return {};
  }

  static Submission asking_for(Submission submission, const Request& request) {
    submission.requests.front() = request;
    return submission;
  }

  /// The job is read again by the other host's hetq, whose folders and environment it is to have.
  static Strings command_there(const Submission& submission, const Request& request,
                               const Strings& more) {
    Strings argv = {"hetq", submission.command == SlurmCommand::kSrun ? "run" : "submit",
                    "--on=local"};
    argv.insert(argv.end(), more.begin(), more.end());
    if (request.gpu_share) argv.push_back("--share-gpu=" + memory_flag(*request.gpu_share));
    if (request.choice) argv.push_back("--choose=" + value_of(submission.settings(), "choose"));
    if (submission.has("binary")) argv.emplace_back("--binary=none");
    const Strings plain = slurm_command(with_piped_script(submission), request);
    argv.insert(argv.end(), plain.begin() + 1, plain.end());
    return argv;
  }

  Result<int> submit_there(const Submission& submission, const Request& request,
                           const Strings& more, const Progress& progress) const {
    bool accepted = false;
    const auto on_output = [&](std::string_view out) {
      const auto job = accepted ? std::nullopt : accepted_job(out);
      if (job) progress.accepted(job->first, "");
      accepted |= job.has_value();
    };
    const Command command{command_there(submission, request, more),
                          {},
                          submission.script ? submission.script->text : "",
                          submission.has("wait") ? kForever : kSubmitTimeout,
                          on_output};
    const auto reply = remote()->ssh.run({command}, {}, real_path("."));
    if (!reply) return more.empty() ? may_be_queued(reply.error().cause) : Failure(reply.error());
    const CommandOutput& output = reply->front();
    std::string_view said = trim(output.err);
    if (output.status == 0 || accepted || said.empty()) {
      if (!said.empty()) progress.say(said);
      return output.status;
    }
    if (said.starts_with("hetq: ")) said = cut(said, ' ').second;
    const auto [cause, remedy] = cut(said, '\n');
    Strings lines;
    for (const std::string_view line : split(remedy, '\n')) lines.emplace_back(trim(line));
    return Failure(Error{static_cast<ErrorKind>(std::clamp(output.status, 1, 3)),
                         std::string(cause), join(lines, "\n")});
  }

  const Client client_;
  std::string speeds_path_;  ///< Known once the cluster has been read.
};

}  // namespace

std::unique_ptr<Engine> open_local(std::string site_path, std::optional<Remote> remote) {
  return std::make_unique<LocalEngine>(Client(std::move(site_path), std::move(remote)));
}

}  // namespace hetq
