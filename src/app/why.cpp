#include "app/why.hpp"

#include <fmt/format.h>

#include "app/fit.hpp"
#include "app/improvements.hpp"
#include "app/jobs.hpp"
#include "app/post_mortem.hpp"
#include "model/hostlist.hpp"
#include "schedule/pool_plan.hpp"
#include "slurmtext/control_text.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

constexpr size_t kMostNamed = 5;

std::string moment_words(Time time) { return format_time(time, "%F %R"); }

class WaitExplainer {
 public:
  WaitExplainer(WhyReport& report, const Cluster& cluster, Forecaster& forecaster, size_t index)
      : report_(report),
        job_(forecaster.queue()[index]),
        cluster_(cluster),
        forecaster_(forecaster),
        obstacles_(forecaster.twin().obstacles(index)) {}

  void run() {
    report_.can_start = true;
    // What would stop it even once its gate opens comes first.
    if (!(unplaceable() || over_quota_alone() || gated() || awaits_reservation() || limited() ||
          unmodelled())) {
      crowded_out();
    }
  }

 private:
  bool say(std::string cause, std::string summary, std::optional<bool> can_start = true) {
    report_.cause = std::move(cause);
    report_.summary = std::move(summary);
    report_.can_start = can_start;
    return true;
  }

  /// One line on the first few of those jobs.
  void name_jobs(const std::string& lead, const std::vector<size_t>& indices) {
    Strings names;
    for (const size_t index : indices) {
      const Job& other = forecaster_.queue()[index];
      report_.blockers.push_back(other.id);
      if (names.size() == kMostNamed) continue;
      names.push_back(fmt::format("{} ({}{})", other.id.text(), other.user,
                                  other.gpus > 0 ? ", " + counted(other.gpus, "GPU") : ""));
    }
    if (indices.size() > kMostNamed)
      names.push_back(fmt::format("{} more", indices.size() - kMostNamed));
    if (!names.empty()) report_.details.push_back(fmt::format("{}: {}.", lead, in_words(names)));
  }

  template <typename Test>
  [[nodiscard]] std::vector<size_t> jobs_where(Test test) const {
    std::vector<size_t> indices;
    for (size_t i = 0; i < forecaster_.queue().size(); ++i) {
      const Job& other = forecaster_.queue()[i];
      if (!other.finished() && &other != &job_ && test(other)) indices.push_back(i);
    }
    return indices;
  }

  bool unplaceable() {
    if (obstacles_.placeable) return false;
    const Result<Query> query = query_of_job(job_, cluster_);
    if (!query) return say("impossible", "can never start: " + query.error().cause, false);
    const Match found = match(*query, cluster_);
    if (!found.feasible()) {
      report_.details.push_back(report_fit(*query, found, cluster_).explanation);
      return say("impossible", "can never start as it stands", false);
    }
    std::map<std::string, Strings> outages;
    Strings down;
    for (const Route& route : found.routes) {
      if (route.partition != nullptr && !route.partition->up)
        add_unique(down, route.partition->name);
      for (const Place place : route.places) {
        const Node& node = cluster_.nodes[place.node];
        if (node.state != NodeState::kUp)
          outages[fmt::format("{}{}{}", node.state_word(), node.reason.empty() ? "" : ": ",
                              node.reason)]
              .push_back(node.name);
        for (const GpuNote& note : node.gpu_notes)
          add_unique(report_.details, fmt::format("GPU {} of {} is {}{}.", note.number, node.name,
                                                  note.drained ? "drained: " : "", note.reason));
      }
    }
    for (const auto& [state, names] : outages)
      report_.details.push_back(fmt::format("{}: {}.", fold_hosts(names), state));
    if (!down.empty())
      return say("partition-down",
                 fmt::format("cannot start until an operator brings partition {} up",
                             in_words(down, "or")),
                 false);
    return say("out-of-service", "cannot start until the hardware that it needs is back in service",
               false);
  }

  bool over_quota_alone() {
    if (!obstacles_.quota || obstacles_.quota_amount <= obstacles_.quota->cap->most) return false;
    return say("limit",
               fmt::format("can never start: {}, and it asks for {}",
                           quota_words(*obstacles_.quota), obstacles_.quota_amount),
               false);
  }

  bool gated() {
    if (job_.reason == "DependencyNeverSatisfied")
      return say(
          "dependency",
          fmt::format("can never start: its dependency {} can no longer be met", job_.dependency),
          false);
    if (job_.held()) {
      const bool by_operator = job_.reason == "JobHeldAdmin";
      if (!job_.reason.starts_with("JobHeld"))
        report_.details.push_back("Slurm says: " + job_.reason);
      return say("held",
                 by_operator ? "is held by an operator, and only one can release it"
                             : "is held, and will not start until it is released",
                 false);
    }
    if (!job_.dependency.empty()) {
      const Dependencies after = parse_dependencies(job_.dependency).value_or(Dependencies());
      const auto awaited = jobs_where([&](const Job& other) {
        return (after.singleton && other.user == job_.user && other.name == job_.name &&
                other.id.number() < job_.id.number()) ||
               contains_job(after, other);
      });
      name_jobs("It waits for", awaited);
      if (!awaited.empty() || job_.reason == "Dependency")
        return say("dependency", "waits for its dependency, " + job_.dependency);
    }
    if (job_.eligible > report_.now)
      return say("begin", "may not start before " + moment_words(*job_.eligible));
    if (job_.reason != "JobArrayTaskLimit") return false;
    name_jobs("Running", jobs_where([&](const Job& other) {
                return other.id.number() == job_.id.number() && !other.pending();
              }));
    return say("array-limit",
               "waits because its array already runs as many tasks at once as it may");
  }

  static bool contains_job(const Dependencies& after, const Job& job) {
    return std::ranges::any_of(after.items, [&](const Dependency& item) {
      const std::string task = item.task == kNoTask ? "" : fmt::format("_{}", item.task);
      return JobId(fmt::format("{}{}", number_of(item.job), task)).covers(job.id);
    });
  }

  bool awaits_reservation() {
    const std::string& name = job_.request->reservation;
    const auto own = std::ranges::find(cluster_.reservations, name, &Reservation::name);
    if (name.empty() ||
        (own != cluster_.reservations.end() && own->start <= report_.now && report_.now < own->end))
      return false;
    if (own != cluster_.reservations.end() && own->start > report_.now)
      return say("reservation", fmt::format("waits for reservation {}, which begins at {}", name,
                                            moment_words(own->start)));
    return say("reservation",
               fmt::format("needs reservation {}, which has ended or is not shown", name),
               std::nullopt);
  }

  bool limited() {
    const UserLimit& own = cluster_.limit_for(job_.user);
    std::string words;
    if (obstacles_.quota) words = quota_words(*obstacles_.quota);
    for (const auto& [wait, most, unit] :
         {std::tuple(Wait::kUserJobLimit, own.running, "running job"),
          {Wait::kUserGpuLimit, own.gpus, "GPU"},
          {Wait::kUserCpuLimit, own.cpus, "CPU"}}) {
      if (most && job_.reason == wait_word(wait))
        words = fmt::format("{} may have {} at once", job_.user, counted(*most, unit));
    }
    if (words.empty()) return false;
    const auto is_own = [&](const Job& other) {
      return other.user == job_.user && !other.pending();
    };
    name_jobs("Counted against it", obstacles_.quota ? obstacles_.quota_users : jobs_where(is_own));
    return say("limit", "waits under a limit: " + words);
  }

  bool unmodelled() {
    return obstacles_.unmodelled &&
           say("limit",
               fmt::format("waits under a limit that hetq cannot see. Slurm calls it {}",
                           job_.reason),
               std::nullopt);
  }

  void crowded_out() {
    for (const Booking* booking : obstacles_.bookings) {
      report_.details.push_back(fmt::format(
          "Reservation {} holds {} that it could use, from {} to {}.", booking->name,
          booking->shares.size() == 1 ? cluster_.nodes[booking->shares[0].node].name : "nodes",
          moment_words(booking->from), moment_words(booking->until)));
    }
    const auto ahead = static_cast<int64_t>(obstacles_.ahead.size());
    const std::string rivals = fmt::format("{} ahead of it {} the same nodes",
                                           counted(ahead, "job"), ahead == 1 ? "wants" : "want");
    const auto demand = forecaster_.twin().demand_of(job_);
    Strings models;
    for (const GpuModel* model : models_of(*demand)) models.push_back(model->name);
    const std::string hardware =
        models.empty() || models.size() > 3 ? "node" : in_words(models, "or") + " node";
    if (const Pool* pool = pool_to_recompose(*demand, cluster_)) {
      say("pool", fmt::format("waits for GPUs of pool {} to be moved{}", pool->name,
                              ahead > 0 ? ", and " + rivals : ""));
      report_.details.emplace_back(
          "The hosts that give and take them must be idle first; `hetq compose` shows the plan.");
    } else if (!obstacles_.has_room) {
      say("resources", fmt::format("waits for room: no {} has enough free{}", hardware,
                                   ahead > 0 ? ", and " + rivals : ""));
    } else if (ahead > 0) {
      say("priority", fmt::format("waits its turn: there is room, but {}", rivals));
    } else if (!obstacles_.bookings.empty()) {
      say("reservation", "waits because its time limit would reach into a reservation");
    } else if (cluster_.policy.by_turns && wants_soonest(*demand)) {
      say("faster-gpu",
          "passes up a free GPU, because it will finish sooner on one that is busy now");
    } else {
      say("scheduler", "has room, and waits only for the scheduler's next pass");
    }
    if (report_.cause != "scheduler") name_jobs("Running there", obstacles_.holders);
    name_jobs("Ahead of it", obstacles_.ahead);
    if (forecaster_.twin().has_unseen_jobs())
      report_.details.emplace_back("Some nodes run jobs that you cannot see.");
  }

  WhyReport& report_;
  const Job& job_;
  const Cluster& cluster_;
  Forecaster& forecaster_;
  const Obstacles obstacles_;
};

Result<Job> job_to_explain(Engine& engine, const JobId& id) {
  std::vector<Job> jobs = HETQ_TRY(engine.jobs({.ids = {id}}));
  HETQ_TRY(check_found({id}, jobs));
  std::erase_if(jobs, [&](const Job& job) { return !selects({.ids = {id}}, job); });
  return std::ranges::min(jobs, {}, [](const Job& job) {
    return std::tuple(!job.pending(), !job.finished() || job.state == "COMPLETED",
                      job.state == "CANCELLED", job.finished());
  });
}

}  // namespace

std::string quota_words(const Quota& quota) {
  using Resource = Cap::Resource;
  const Cap& cap = *quota.cap;
  std::string amount;
  switch (cap.resource) {
    case Resource::kJobs: amount = counted(cap.most, "running job"); break;
    case Resource::kNodes: amount = counted(cap.most, "node"); break;
    case Resource::kCpus: amount = counted(cap.most, "CPU"); break;
    case Resource::kMemoryMib: amount = memory_words(Bytes::mib(cap.most)) + " of memory"; break;
    case Resource::kGpus:
      amount = counted(cap.most, cap.gpu_type + (cap.gpu_type.empty() ? "GPU" : " GPU"));
      break;
    case Resource::kMinutes: amount = counted(cap.most, "minute"); break;
  }
  constexpr auto kScopes =
      std::to_array({"in all", "for each user", "for each account", "for each job"});
  return fmt::format("{} allows {} {}", quota.owner, amount,
                     kScopes[static_cast<size_t>(cap.scope)]);
}

Result<WhyReport> why(Engine& engine, const JobId& id, const std::string& speeds_path) {
  WhyReport report{HETQ_TRY(job_to_explain(engine, id)), engine.now()};
  Cluster cluster = HETQ_TRY(engine.cluster(Detail::kAccess));
  if (report.job.finished()) {
    explain_end(report, cluster, engine);
    return report;
  }
  const auto forecaster = HETQ_TRY(Forecaster::open(engine, cluster, {speeds_path}));
  const auto index = forecaster->index_of(report.job.id);
  if (!index)
    return answer_no(fmt::format("job {} has just changed its state", id.text()), "Ask again.");
  report.job = forecaster->queue()[*index];
  report.now = forecaster->now();
  report.outlook = forecaster->twin().outlooks({*index}).front();
  if (report.job.pending()) {
    WaitExplainer(report, cluster, *forecaster, *index).run();
    report.suggestions = find_improvements(report, *index, cluster, *forecaster);
    report.basis.push_back("Start: " + forecaster->queue_basis({&report.outlook, 1}) + ".");
  } else {
    report.cause = "running";
    report.summary = fmt::format("is running on {}", report.job.nodes);
  }
  report.basis.push_back("Run time: " + forecaster->run_time_basis(report.job) + ".");
  return report;
}

}  // namespace hetq
