#include "engine/slurm/slurm_engine.hpp"

#include <fmt/format.h>

#include <csignal>
#include <set>

#include "engine/slurm/changes.hpp"
#include "engine/slurm/history_cache.hpp"
#include "engine/slurm/saving.hpp"
#include "engine/slurm/submission_notes.hpp"
#include "slurmtext/cluster_text.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/policy_text.hpp"
#include "slurmtext/trace.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace {

std::string id_numbers(const std::vector<JobId>& ids) {
  Strings numbers;
  for (const JobId& id : ids) add_unique(numbers, std::to_string(id.number()));
  return join(numbers, ",");
}

Failure refusal(const Submission& submission, const CommandOutput& output) {
  const bool was_killed = output.status > 128 && output.status <= 128 + SIGRTMAX;
  if (output.timed_out || says_unreachable(output.err) || was_killed) {
    const std::string said = slurm_complaint(output.err);
    return may_be_queued("Slurm did not answer" + (said.empty() ? "" : ": " + said));
  }
  for (const Setting& setting : submission.settings()) {
    if (!setting.known && output.err.contains("--" + setting.name)) {
      return unknown_option(setting, job_option_rules(submission.command));
    }
  }
  return bad_input("Slurm refused the job: " + slurm_complaint(output.err),
                   "Add --dry-run to see the command that Slurm was given.");
}

class SlurmEngine final : public Engine {
 public:
  SlurmEngine(std::string site_path, std::optional<Remote> remote)
      : site_path_(std::move(site_path)), slurm_(std::move(remote)) {}

  [[nodiscard]] const Remote* remote() const override { return slurm_.remote(); }

  /// At most six calls, whatever the cluster's size, and all but the last side by side.
  Result<Cluster> cluster(Detail detail) override {
    enum Call : size_t { kNodes, kPartitions, kConfig, kAssociations, kReservations };
    const std::string user = slurm_.user();
    std::vector<Command> calls = {show_records("node"), show_records("partition"), show_config()};
    if (detail == Detail::kAccess) {
      calls.push_back(slurm_query({"sacctmgr", "-nP", "show", "user", "name=" + user, "withassoc",
                                   std::string(kAssociationFormat)}));
      calls.push_back(show_records("reservation"));
    }
    std::vector<CommandOutput> outputs = HETQ_TRY(slurm_.run_all(calls));
    for (const Call call : {kNodes, kPartitions, kConfig})
      HETQ_TRY(check_call(calls[call], outputs[call]));
    outputs.resize(kReservations + 1);

    const ClusterRecords records{
        .nodes = parse_scontrol(outputs[kNodes].out, "NodeName", "scontrol show node"),
        .partitions =
            parse_scontrol(outputs[kPartitions].out, "PartitionName", "scontrol show partition"),
        .reservations = parse_scontrol(outputs[kReservations].out, "ReservationName",
                                       "scontrol show reservation"),
        .config = parse_scontrol_config(outputs[kConfig].out, "scontrol show config"),
        .keep_settings = detail == Detail::kInventory};
    Cluster cluster = HETQ_TRY(read_cluster(records));
    cluster.now = clock_now();
    cluster.user = User{.name = user};
    // Looking groups up can be slow with LDAP.
    if (std::ranges::any_of(cluster.partitions,
                            [](auto& each) { return !each.groups.allowed.empty(); })) {
      cluster.user->groups = remote() != nullptr ? remote()->groups : group_names();
    }
    read_associations(outputs[kAssociations].out, cluster.name, *cluster.user);
    if (outputs[kAssociations].status != 0 &&
        records.config.get("AccountingStorageType").contains("slurmdbd")) {
      cluster.warnings.push_back("your accounts are unknown, because sacctmgr failed: " +
                                 slurm_complaint(outputs[kAssociations].err));
    }
    const auto restricts = [](const Partition& each) {
      return !each.accounts.allowed.empty() || !each.accounts.denied.empty();
    };
    if (has_account_trees(records.config) && !cluster.user->accounts.empty() &&
        std::ranges::any_of(cluster.partitions, restricts)) {
      const Command tree =
          slurm_query({"sacctmgr", "-nP", "show", "association", "cluster=" + cluster.name,
                       "user=", "format=Account,ParentName"});
      read_account_tree(HETQ_TRY(slurm_.run(tree)).out, cluster);
    }
    if (cluster.nodes.empty())
      cluster.warnings.emplace_back("Slurm shows you no nodes; PrivateData may hide them");
    has_accounting_ = records.config.get("AccountingStorageType").contains("slurmdbd");
    if (detail == Detail::kInventory && has_accounting_) {
      const CommandOutput accounts =
          HETQ_TRY(slurm_.run(slurm_query(associations_command(cluster.name))));
      read_association_table(accounts.out, cluster.policy);
      if (accounts.status != 0)
        cluster.warnings.push_back("the accounts are unknown: " + slurm_complaint(accounts.err));
    }
    return with_facts(std::move(cluster), site_path_, detail);
  }

  Result<std::vector<Job>> jobs(const JobFilter& filter) override {
    const JobQuery query{random_word()};
    Strings filters;
    if (!filter.ids.empty()) filters.push_back("--jobs=" + id_numbers(filter.ids));
    if (!filter.user.empty()) filters.push_back("--user=" + filter.user);
    Strings live_filters = filters;
    live_filters.emplace_back("--states=all");
    const Command live = squeue(query, live_filters);
    const CommandOutput output = HETQ_TRY(slurm_.run(live));
    if (!output.err.contains("Invalid job id")) HETQ_TRY(check_call(live, output));
    std::vector<Job> jobs = query.read_squeue(output.out);
    if (filter.live) return jobs;

    const auto in_part_forgotten = [&](const JobId& id) {
      return std::ranges::none_of(jobs, [&](const Job& job) { return job.id == id; });
    };
    std::vector<JobId> wanted = filter.ids;
    // The queue forgets an array's finished tasks, as it does any job.
    for (const Job& job : filter.ids.empty() && !filter.since ? jobs : std::vector<Job>()) {
      if (job.id.text().contains("_")) wanted.emplace_back(std::to_string(job.id.number()));
    }
    if (filter.since || std::ranges::any_of(wanted, in_part_forgotten)) {
      if (filter.ids.empty()) {
        filters.push_back(wanted.empty()
                              ? fmt::format("--starttime=now-{}", (now() - *filter.since).count())
                              : "--jobs=" + id_numbers(wanted));
      }
      if (filter.user.empty() && filter.since) filters.emplace_back("--allusers");
      if (filter.earlier_runs) filters.emplace_back("--duplicates");
      add_past_jobs(query.read_sacct(HETQ_TRY(slurm_.run(sacct(query, filters))).out),
                    filter.earlier_runs, jobs);
    }
    recall_output_paths(jobs);
    const std::string me = slurm_.user();
    std::set<int64_t> unfinished;
    for (const Job& job : jobs) {
      if (!job.finished()) unfinished.insert(job.id.number());
    }
    std::erase_if(jobs, [&](const Job& job) {
      return !selects(filter, job) || (job.finished() && job.user != me && filter.ids.empty() &&
                                       !filter.since && !unfinished.contains(job.id.number()));
    });
    return jobs;
  }

  std::vector<Job> history(Cluster& cluster, bool only_own) override {
    return has_accounting_
               ? cached_history(slurm_, cluster.name, only_own || cluster.policy.hides_jobs)
               : std::vector<Job>();
  }

  void read_limits(Cluster& cluster) override {
    Policy& policy = cluster.policy;
    const bool shares = policy.weights.fair_share > 0;
    if (!has_accounting_ || !(policy.enforces_limits || shares || policy.weights.qos > 0)) return;
    std::vector<Command> calls = {slurm_query(qos_command()),
                                  slurm_query(associations_command(cluster.name))};
    if (shares) calls.push_back(slurm_query(usage_command()));
    std::vector<CommandOutput> outputs =
        slurm_.run_all(calls).value_or(std::vector<CommandOutput>());
    outputs.resize(3);
    read_qos_table(outputs[0].out, policy);
    read_association_table(outputs[1].out, policy);
    read_usage_table(outputs[2].out, policy);
  }

  [[nodiscard]] std::string speeds_path() const override { return speeds_beside(site_path_); }
  [[nodiscard]] std::string site_path() const override { return site_path_; }
  [[nodiscard]] std::string conf_folder() const override {
    return remote() != nullptr || slurm_conf_path().empty() ? "" : parent_folder(slurm_conf_path());
  }

  Result<Snapshot> save(Strings& warnings) override {
    Snapshot snapshot = HETQ_TRY(save_slurm(slurm_, warnings));
    const Record config = parse_scontrol_config(snapshot[saved::kConfig], "");
    if (config.get("AccountingStorageType").contains("slurmdbd"))
      snapshot[saved::kHistory] = trace_text(cached_history(
          slurm_, std::string(config.get("ClusterName")), read_policy(config).hides_jobs));
    return snapshot;
  }

  Status check(const Submission& submission, const Request& request,
               const Progress& /*progress*/) override {
    Command command = submit_command(submission, request);
    command.argv.insert(command.argv.begin() + 1, "--test-only");
    const CommandOutput output = HETQ_TRY(slurm_.run(std::move(command)));
    if (output.status != 0) return refusal(submission, output);
    return {};
  }

  Result<int> submit(const Submission& submission, const Request& request,
                     const Progress& progress) override {
    Command command = submit_command(submission, request);
    if (submission.command == SlurmCommand::kSrun)
      return become_command(remote(), command.argv, submission);
    if (submission.has("wait")) command.timeout = kForever;
    bool accepted = false;
    command.on_output = [&](std::string_view out) {
      const auto job = accepted ? std::nullopt : accepted_job(out);
      if (!job) return;
      accepted = true;
      remember_submission(job->first, submission,
                          slurm_command(with_piped_script(submission), request));
      progress.accepted(job->first, job->second);
    };
    const Result<CommandOutput> reply = slurm_.run(std::move(command));
    if (!reply)
      return remote() != nullptr ? may_be_queued(reply.error().cause) : Failure(reply.error());
    const CommandOutput& output = *reply;
    const bool silent_wait =
        submission.has("wait") && submission.has("quiet") && output.err.empty();
    if (output.status != 0 && !accepted && !silent_wait) return refusal(submission, output);
    const std::string remarks = accepted ? output.err : output.err + output.out;
    for (const std::string_view line : split(remarks, '\n')) {
      if (!line.empty()) progress.say(line);
    }
    return output.status;
  }

  Status cancel(const std::vector<JobId>& ids, std::optional<int> signal) override {
    Strings argv = {"scancel"};
    if (signal) argv.insert(argv.end(), {"--full", fmt::format("--signal={}", *signal)});
    for (const JobId& id : ids) argv.push_back(id.text());
    return slurm_.change(std::move(argv), "Only a job's owner or an operator can cancel it.");
  }

  Status update(const JobId& id, const Strings& flags, const Progress& /*progress*/) override {
    return update_job(slurm_, id, flags, now());
  }

  Status hold(const std::vector<JobId>& ids, bool held) override {
    Strings argv = {"scontrol", held ? "hold" : "release"};
    for (const JobId& id : ids) argv.push_back(id.text());
    return slurm_.change(std::move(argv), "`hetq jobs` shows each job's owner and state.");
  }

  Result<std::vector<JobId>> retry(const std::vector<Job>& jobs) override {
    return retry_jobs(slurm_, jobs);
  }
  Status set_service(const ServiceChange& change) override {
    return change_service(slurm_, change);
  }

  Status reserve(const Reservation& reservation, const Progress& /*progress*/) override {
    return create_reservation(slurm_, reservation, now());
  }

  Status unreserve(const std::string& name) override {
    return slurm_.change({"scontrol", "delete", "ReservationName=" + name},
                         "`hetq reserve` lists them.");
  }

 private:
  [[nodiscard]] Command submit_command(Submission submission, const Request& request) const {
    if (remote() != nullptr) submission = with_piped_script(std::move(submission));
    return {slurm_command(submission, request), current_environment(),
            submission.pipes_script() ? submission.script->text : "", kSubmitTimeout};
  }

  std::string site_path_;
  SlurmCommands slurm_;
  bool has_accounting_ = false;  ///< Known once the cluster has been read.
};

}  // namespace

std::unique_ptr<Engine> open_slurm(std::string site_path, std::optional<Remote> remote) {
  return std::make_unique<SlurmEngine>(std::move(site_path), std::move(remote));
}

}  // namespace hetq
