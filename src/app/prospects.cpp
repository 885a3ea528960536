#include "app/prospects.hpp"

#include <fmt/format.h>

#include "advise/workloads.hpp"
#include "app/why.hpp"
#include "schedule/pool_plan.hpp"
#include "slurmtext/control_text.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

Proposal proposal_on(Job job, const Query& query, std::vector<Route> routes,
                     const Cluster& cluster) {
  Request request = *job.request;
  request.partitions.clear();
  for (const Route& route : routes) add_unique(request.partitions, route.partition->name);
  if (!routes.front().accounts.empty())
    job.account = request.account = routes.front().accounts.front();
  job.request = std::make_shared<const Request>(std::move(request));
  Query shaped = query;
  if (!cluster.memory_is_counted) shaped.request.memory = Bytes(1);
  shaped.request.qos = job.request->qos;
  auto demand = std::make_shared<const Demand>(make_demand(shaped, std::move(routes), cluster));
  return {std::move(job), std::move(demand)};
}

bool is_queued(const Route& route) {
  return route.partition != nullptr && route.availability != Availability::kOutOfService;
}

/// As far as is known: with no run time to weigh waits against, only GPUs that are free compare.
std::vector<Verdict> judge(const std::vector<const GpuModel*>& models,
                           const std::vector<Outlook>& outlooks, const Job& job,
                           Forecaster& forecaster) {
  constexpr Duration kAnyLength = std::chrono::hours(1);
  constexpr Duration kAsGoodAsFree = std::chrono::minutes(1);
  const auto estimate = forecaster.twin().estimate(job);
  const bool learned = estimate->basis > Estimate::Basis::kLimit;
  const bool is_array = tasks_in(job.id).size() > 1;
  std::vector<Prospect> prospects(models.size());
  for (size_t i = 0; i < models.size() && estimate->pace; ++i) {
    const auto slowdown = estimate->pace->on(models[i]);
    if (slowdown)
      prospects[i].length = scaled(learned ? *estimate->usual() : kAnyLength, *slowdown);
    if (const auto& start = outlooks[i].start)
      prospects[i].wait = from_now(*start, forecaster.now()).p50;
    // A slow GPU helps an array as long as one task there ends before all would on the fast one.
    if (is_array && prospects[i].wait && prospects[i].length)
      prospects[i].all_done =
          outlooks[i].finish && learned ? outlooks[i].finish->p50 - forecaster.now() : kForever;
    if (!learned && prospects[i].wait > kAsGoodAsFree) prospects[i].wait.reset();
  }
  return judge_prospects(prospects, learned ? estimate->limit : kForever);
}

std::string speed_basis(const Job& job, Forecaster& forecaster,
                        const std::vector<FitOption>& options, const Match& found) {
  const auto pace = forecaster.twin().estimate(job)->pace;
  Strings unknown;
  for (const FitOption& option : options) {
    if (!pace || !pace->on(found.routes[option.routes.front()].model))
      add_unique(unknown, option.gpu);
  }
  const bool listed = forecaster.twin().speeds().pace_of(job.name) != nullptr;
  if (!pace || (!listed && pace->slowdowns.size() < 2))
    return "taken to be the same on each GPU, since they are unknown";
  const char* source = pace->is_assumed ? "estimated from data sheets for this workload"
                                        : "learned from earlier runs";
  return (listed ? "from the table" : source) +
         (unknown.empty() ? "" : "; unknown on " + in_words(unknown));
}

}  // namespace

void put_soonest_first(std::vector<FitOption>& options) {
  const auto due = [](const FitOption& option) {
    const Outlook& outlook = option.outlook;
    return std::pair(outlook.finish ? outlook.finish->p50 : Time::max(),
                     outlook.start ? outlook.start->p50 : Time::max());
  };
  std::ranges::stable_sort(options, {}, [&](const FitOption& option) {
    return std::pair(option.needs_other_account, due(option));
  });
  for (FitOption& option : options) option.soonest = false;
  options.front().soonest = options.size() > 1 && options[0].outlook.finish &&
                            due(options[0]).first < due(options[1]).first;
}

Job proposed_job(const Submission& submission, const Query& query, const Cluster& cluster,
                 const Engine& engine) {
  const Settings& settings = submission.settings();
  Request request = query.request;
  if (cluster.user && request.account.empty()) request.account = cluster.user->default_account;
  if (cluster.user && request.qos.empty()) request.qos = cluster.user->default_qos;
  if (request.qos.empty()) request.qos = "normal";
  const Shape shape(request);
  Job job{.id = JobId("0"),
          .name = submission.job_name(),
          .user = cluster.user && !cluster.user->name.empty() ? cluster.user->name : engine.user(),
          .account = request.account,
          .state = "PENDING",
          .submitted = engine.now(),
          .time_limit = request.time_limit,
          .gpus = static_cast<int>(std::max(shape.gpus, shape.gpus_per_node * shape.min_nodes)),
          .request = std::make_shared<const Request>(std::move(request)),
          .dependency = value_of(settings, "dependency"),
          .nice = static_cast<int>(to_integer(value_of(settings, "nice")).value_or(0))};
  // What hetq cannot read here is Slurm's to judge, and the forecast goes without it.
  if (const auto array = parse_array(value_of(settings, "array"));
      array && submission.has("array")) {
    job.id = JobId(fmt::format("0_[{}{}]", fold_tasks(array->tasks),
                               array->throttle > 0 ? fmt::format("%{}", array->throttle) : ""));
  }
  if (const auto begin = parse_moment(value_of(settings, "begin"), engine.now());
      begin && submission.has("begin"))
    job.eligible = *begin;
  return job;
}

void add_forecasts(FitReport& report, const Job& job, const Query& query, const Match& found,
                   const Cluster& cluster, Forecaster& forecaster) {
  std::vector<Proposal> proposals;
  std::vector<FitOption*> proposed;
  std::vector<const GpuModel*> models;
  for (FitOption& option : report.options) {
    std::vector<Route> routes;
    for (const size_t index : option.routes) {
      if (is_queued(found.routes[index])) routes.push_back(found.routes[index]);
    }
    const Time now = forecaster.now();
    // A node outside the queue, on a target that shows no jobs.
    if (routes.empty() && option.availability == Availability::kNow)
      option.outlook.start = {now, now, now};
    if (routes.empty()) continue;
    models.push_back(routes.front().model);
    proposals.push_back(proposal_on(job, query, std::move(routes), cluster));
    proposed.push_back(&option);
  }
  const std::vector<Outlook> outlooks = forecaster.twin().try_new(proposals);
  const std::vector<Verdict> verdicts = judge(models, outlooks, job, forecaster);
  // A partition's own limit says nothing about this job.
  const bool length_known =
      job.time_limit || forecaster.twin().estimate(job)->basis > Estimate::Basis::kLimit;
  for (size_t i = 0; i < proposed.size(); ++i) {
    FitOption& option = *proposed[i];
    option.outlook = outlooks[i];
    option.verdict = verdicts[i];
    if (!length_known) option.outlook = {.start = outlooks[i].start};
    if (option.outlook.start) option.why_no_start.clear();
    if (option.outlook.start) continue;
    if (option.why_no_start.empty()) option.why_no_start = "other jobs are in the way";

    if (const auto quota = forecaster.twin().impossible_quota(proposals[i]))
      option.why_no_start = quota_words(*quota);
  }
  if (report.options.empty()) return;
  report.asked_at = forecaster.now();
  report.tasks = tasks_in(job.id).size();
  if (const std::string basis = forecaster.queue_basis(outlooks); !basis.empty())
    report.basis.push_back("Starts: " + basis + ".");
  for (const Proposal& each : proposals) {
    if (const Pool* pool = pool_to_recompose(*each.demand, cluster))
      add_unique(report.basis,
                 fmt::format("Pool {}: GPUs must be moved first{}.", pool->name,
                             pool->move_time > Duration(0)
                                 ? ", which takes " + duration_words(pool->move_time) + " for each"
                                 : ""));
  }
  if (length_known || report.now)
    report.basis.push_back("Run time: " + forecaster.run_time_basis(job) + ".");
  if (length_known && job.gpus > 0 && proposed.size() > 1)
    report.basis.push_back("Speeds: " + speed_basis(job, forecaster, report.options, found) + ".");
  put_soonest_first(report.options);
}

Result<LeftOut> models_to_leave_out(const Submission& submission, const Query& query,
                                    const std::vector<Route>& routes,
                                    const std::optional<Workload>& workload, Cluster& cluster,
                                    Engine& engine) {
  std::vector<const GpuModel*> models;
  for (const Route& route : routes) {
    if (route.model != nullptr && is_queued(route)) add_unique(models, route.model);
  }
  if (models.size() < 2 || query.request.choice == Choice::kAsAsked) return LeftOut();
  const Job job = proposed_job(submission, query, cluster, engine);
  const std::string speeds_path = value_of(submission.settings(), "speeds");
  std::vector<Job> own = engine.history(cluster, true);
  SpeedTable speeds = HETQ_TRY(load_speeds(engine, cluster, speeds_path));
  std::erase_if(own, [&](const Job& past) { return past.name != job.name; });
  if (own.empty() && speeds.empty() && !workload) return LeftOut();
  const auto assume = [&](Twin& twin) {
    if (workload) twin.assume(job, {estimated_slowdowns(*workload, cluster, job.gpus, job.gpus)});
  };
  Twin alone(cluster, {}, own, std::move(speeds), engine.now());
  assume(alone);
  const auto pace = alone.estimate(job)->pace;
  const auto is_known = [&](const GpuModel* model) { return pace && pace->on(model); };
  if (std::ranges::count_if(models, is_known) < 2) return LeftOut();

  const auto forecaster = HETQ_TRY(Forecaster::open(engine, cluster, {speeds_path, {}, job}));
  assume(forecaster->twin());
  std::vector<Proposal> proposals;
  for (const GpuModel* model : models) {
    std::vector<Route> own_routes = routes;
    std::erase_if(own_routes,
                  [&](const Route& route) { return route.model != model || !is_queued(route); });
    proposals.push_back(proposal_on(job, query, std::move(own_routes), cluster));
  }
  std::vector<Outlook> outlooks = forecaster->twin().try_new(proposals);
  // A queue that cannot be seen may be long anywhere.
  if (cluster.policy.hides_jobs) outlooks.assign(outlooks.size(), {});
  const std::vector<Verdict> verdicts = judge(models, outlooks, job, *forecaster);
  LeftOut left_out;
  Strings parts;
  for (size_t i = 0; i < models.size(); ++i) {
    if (verdicts[i] == Verdict::kKeep) continue;
    left_out.models.push_back(models[i]);
    parts.push_back(models[i]->name + (verdicts[i] == Verdict::kOverruns
                                           ? " (would overrun its time limit)"
                                           : " (would finish clearly later)"));
  }
  if (!parts.empty())
    left_out.note =
        fmt::format("left out {}; --choose=as-asked offers every model", in_words(parts));
  return left_out;
}

}  // namespace hetq
