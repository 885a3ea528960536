#include "engine/slurm/changes.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "engine/slurm/submission_notes.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/update_keys.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

constexpr const char* kOperatorsOnly = "Only Slurm's operators may do that.";

/// Relative to now, since the cluster may be in another time zone.
std::string moment_text(Time time, Time now) {
  return fmt::format("now+{}", std::max(time - now, Duration(0)).count());
}

Result<JobId> submit_again(const SlurmCommands& slurm, const std::vector<Job>& jobs) {
  std::optional<SubmissionNote> note = recall_submission(jobs.front());
  if (!note) {
    return answer_no(fmt::format("Slurm has forgotten job {}, and hetq did not submit it",
                                 jobs.front().id.number()),
                     "Submit its script again.");
  }
  std::vector<int> tasks;
  for (const Job& job : jobs) std::ranges::copy(tasks_in(job.id), std::back_inserter(tasks));
  std::ranges::sort(tasks);
  const ParsedOptions parsed =
      HETQ_TRY(parse_options(as_words({note->command.begin() + 1, note->command.end()}),
                             job_option_rules(SlurmCommand::kSbatch)));
  const auto script = parse_script(note->script, "");
  std::string array = script ? value_of(script->components.front(), "array") : "";
  if (find_setting(parsed.settings, "array") != nullptr) array = value_of(parsed.settings, "array");
  // What it waited for the first time is past.
  const Strings dropped = {"array", "wait", "hold", "quiet", "begin", "dependency"};
  Strings argv = {"sbatch", "--dependency=", "--begin=now"};
  for (const Setting& setting : parsed.settings) {
    if (!contains(dropped, setting.name))
      argv.insert(argv.end(), setting.words.begin(), setting.words.end());
  }
  if (!tasks.empty())
    argv.push_back("--array=" + fold_tasks(tasks) +
                   array.substr(std::min(array.find('%'), array.size())));
  argv.push_back("--chdir=" + note->directory);
  for (const Word& word : parsed.operands) argv.push_back(word.text);
  Strings in_place = {"env", "--chdir=" + note->submitted_in};
  in_place.insert(in_place.end(), argv.begin(), argv.end());
  const CommandOutput output =
      HETQ_TRY(slurm.run({in_place, current_environment(), note->script, kSubmitTimeout}));
  const auto accepted = accepted_job(output.out);
  if (!accepted)
    return answer_no("Slurm did not take the job again: " + slurm_complaint(output.err),
                     "See `hetq jobs` before you try again.");
  remember_submission(accepted->first, *note);
  return accepted->first;
}

}  // namespace

Status update_job(const SlurmCommands& slurm, const JobId& id, const Strings& flags, Time now) {
  Strings argv = {"scontrol", "update", "JobId=" + id.text()};
  for (Setting& setting : settings_of(flags)) {
    if (setting.name == "begin")
      setting.value = moment_text(Time(Duration(to_integer(setting.value).value_or(0))), now);
    argv.push_back(HETQ_TRY(update_key(setting)));
  }
  return slurm.change(std::move(argv),
                      "Most things can change only while a job waits, and only an operator may "
                      "raise a time limit.");
}

Result<std::vector<JobId>> retry_jobs(const SlurmCommands& slurm, const std::vector<Job>& jobs) {
  std::map<int64_t, std::vector<Job>> families;
  for (const Job& job : jobs) families[job.id.number()].push_back(job);
  std::vector<JobId> ids;
  for (auto& [number, members] : families) {
    const Command query = slurm_query({"squeue", "--all", "--noheader", "--array", "--states=all",
                                       "--format=%i", fmt::format("--jobs={}", number)});
    const CommandOutput known = HETQ_TRY(slurm.run(query));
    if (!known.err.contains("Invalid job id")) HETQ_TRY(check_call(query, known));
    const auto lines = split(known.out, '\n');
    const std::set<std::string_view> live(lines.begin(), lines.end());
    Strings again;
    std::erase_if(members, [&](const Job& job) {
      if (live.contains(job.id.text())) again.push_back(ids.emplace_back(job.id).text());
      return live.contains(job.id.text());
    });
    if (!again.empty()) {
      HETQ_TRY(slurm.change({"scontrol", "requeue", join(again, ",")},
                            "Only a batch job that allows requeueing can run again."));
      // Slurm would have them wait two minutes, yet a node only refuses a job within the second in
      // which its last run ended. If this fails, they merely start later.
      static_cast<void>(
          slurm.change({"scontrol", "update", "JobId=" + join(again, ","), "StartTime=now+2"}, ""));
    }
    if (!members.empty()) ids.push_back(HETQ_TRY(submit_again(slurm, members)));
  }
  return ids;
}

Status change_service(const SlurmCommands& slurm, const ServiceChange& change) {
  if (!change.gpus.empty())
    return bad_input("Slurm cannot take one GPU out of service",
                     "Drain its node, or remove it from gres.conf.");
  if (change.nodes.empty()) return bad_input("no node is named", "`hetq nodes` lists them.");
  Strings argv = {"scontrol", "update", "NodeName=" + fold_hosts(change.nodes)};
  if (change.state == NodeState::kUp) {
    argv.emplace_back("State=RESUME");
  } else {
    argv.insert(argv.end(), {"State=DRAIN", "Reason=" + change.reason});
  }
  return slurm.change(std::move(argv), kOperatorsOnly);
}

Status create_reservation(const SlurmCommands& slurm, const Reservation& reservation, Time now) {
  HETQ_TRY(check_reservation(reservation, now));
  if (reservation.nodes.empty()) return bad_input("no node is named", "Add --nodelist.");
  if (reservation.gpus > 0)
    return bad_input("on Slurm, hetq reserves whole nodes", "Leave --gpus out.");
  const Time start = std::max(reservation.start, now);
  Strings argv = {"scontrol",
                  "create",
                  "reservation",
                  "ReservationName=" + reservation.name,
                  "Nodes=" + fold_hosts(reservation.nodes),
                  "StartTime=" + moment_text(start, now),
                  "Duration=" + duration_flag(reservation.end - start)};
  if (!reservation.users.empty()) argv.push_back("Users=" + join(reservation.users, ","));
  if (!reservation.accounts.empty()) argv.push_back("Accounts=" + join(reservation.accounts, ","));
  return slurm.change(
      std::move(argv),
      "Only Slurm's operators may reserve, and only nodes that will be free by then.");
}

}  // namespace hetq
