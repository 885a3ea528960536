#include "app/fit.hpp"

#include <fmt/format.h>

#include <set>

#include "advise/explain.hpp"
#include "app/prospects.hpp"
#include "app/read_submission.hpp"
#include "match/diagnose.hpp"
#include "match/policy.hpp"
#include "match/warnings.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/request_text.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

std::string why_no_start(const Route& route, const Cluster& cluster) {
  if (route.availability == Availability::kNow) return "";
  if (route.availability == Availability::kBusy)
    return route.partition != nullptr ? "busy" : "not under the queue";
  for (const Place place : route.places) {
    const Node& node = cluster.nodes[place.node];
    if (node.state == NodeState::kUp) continue;
    return node.reason.empty() ? std::string(node.state_word())
                               : fmt::format("{}: {}", node.state_word(), node.reason);
  }
  return fmt::format("partition {} is down", route.partition->name);
}

FitOption merge_routes(const std::vector<const Route*>& routes, bool wants_gpus,
                       const Cluster& cluster) {
  const Route& best = *std::ranges::min(
      routes, {}, [](auto* r) { return std::pair(r->availability, r->witness.size()); });
  FitOption option{.arch = best.arch,
                   .accounts = best.accounts,
                   .needs_other_account = best.needs_other_account,
                   .node_count = best.witness.size(),
                   .availability = best.availability,
                   .why_no_start = why_no_start(best, cluster)};
  if (best.model != nullptr) option.model = *best.model;
  std::set<std::pair<size_t, int>> places;
  for (const Route* route : routes) {
    if (route->partition != nullptr) add_unique(option.partitions, route->partition->name);
    if (route->partition == nullptr)
      add_unique(option.ssh_nodes, cluster.nodes[route->places[0].node].name);
    for (const Place place : route->places) places.emplace(place.node, place.set);
  }
  Strings models;
  for (const auto& [index, set] : places) {
    const Node& node = cluster.nodes[index];
    if (option.nodes.empty() || option.nodes.back() != node.name) option.nodes.push_back(node.name);
    for (size_t i = 0; i < node.hardware->gpus.size(); ++i) {
      if (set == Place::kAnySet ? !wants_gpus : i != static_cast<size_t>(set)) continue;
      add_unique(models, node.hardware->gpus[i].model->name);
      option.gpus += node.hardware->gpus[i].count;
      option.free_gpus += node.free_gpus(i);
    }
  }
  option.gpu = join(models, " + ");
  return option;
}

std::vector<FitOption> options_of(const Query& query, const Match& found, const Cluster& cluster) {
  std::vector<std::vector<const Route*>> groups;
  for (const Route& route : found.routes) {
    auto group = std::ranges::find_if(groups, [&](const auto& routes) {
      return routes[0]->model == route.model && routes[0]->arch == route.arch &&
             routes[0]->accounts == route.accounts;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(&route);
  }
  std::vector<FitOption> options;
  for (const auto& routes : groups) {
    FitOption& option =
        options.emplace_back(merge_routes(routes, query.request.wants_gpus(), cluster));
    for (const Route* route : routes)
      option.routes.push_back(static_cast<size_t>(route - found.routes.data()));
  }
  std::ranges::stable_sort(options, {}, [](const FitOption& option) {
    const double speed = option.model ? option.model->guessed_speed() : 0;
    return std::tuple(option.needs_other_account, option.availability, option.partitions.empty(),
                      option.node_count, -speed);
  });
  return options;
}

Fix describe_fix(const Query& query, const Request& fix, const Cluster& cluster) {
  const Request request = as_written(query, fix, cluster);
  const Query fixed = make_query(request, cluster).value_or(query);
  const std::vector<FitOption> options = options_of(fixed, match(fixed, cluster), cluster);
  Strings models;
  std::set<std::string> nodes;
  int gpus = 0;
  for (const FitOption& option : options) {
    if (!contains(models, option.gpu)) gpus += option.gpus;
    add_unique(models, option.gpu);
    nodes.insert(option.nodes.begin(), option.nodes.end());
  }
  const FitOption& best = options.front();
  std::string gives = gpus > 0 ? fmt::format("{} ({})", counted(gpus, "GPU"), join(models, ", "))
                               : counted(std::ssize(nodes), "node");
  if (best.partitions.empty()) gives += ", by ssh to " + fold_hosts(best.ssh_nodes);
  if (best.needs_other_account) gives += ", with -A " + in_words(best.accounts, "or");
  gives += best.availability == Availability::kNow ? ", starts now" : ", " + best.why_no_start;
  return {request_flags(request), fix_words(query, fix, cluster), gives};
}

Strings advice(const Query& query, const std::vector<FitOption>& options) {
  Strings notes;
  if (query.gpu_implied)
    notes.emplace_back("the needs describe a GPU and no count is given, so one GPU is assumed");
  if (options.empty() || query.has_needs) return notes;
  if (query.any_partition && !options.front().partitions.empty()) {
    notes.emplace_back(
        "this cluster has no default partition: a job without needs must name one with -p");
  }
  if (options.front().needs_other_account) {
    notes.push_back("your default account cannot run this job; add -A " +
                    in_words(options.front().accounts, "or"));
  }
  return notes;
}

Result<FitReport> fit_on(const Submission& submission, Engine& engine) {
  Cluster cluster = HETQ_TRY(engine.cluster(Detail::kAccess));
  const Job job =
      proposed_job(submission, HETQ_TRY(query_of(submission, 0, cluster)), cluster, engine);
  const auto forecaster = HETQ_TRY(
      Forecaster::open(engine, cluster, {value_of(submission.settings(), "speeds"), {}, job}));
  std::optional<FitReport> shown;
  for (size_t i = 0; i < submission.requests.size(); ++i) {
    const Query query = HETQ_TRY(query_of(submission, i, cluster));
    const Match found = match(query, cluster);
    FitReport report = report_fit(query, found, cluster);
    const Result<std::string> rule = apply_gpu_policy(query.request, cluster);
    if (rule != "")
      report.warnings.push_back(rule ? *rule : rule.error().cause + ". " + rule.error().remedy);
    if (i == 0) add_forecasts(report, job, query, found, cluster, *forecaster);
    if (submission.requests.size() > 1) {
      report.warnings.push_back(fmt::format("this is component {} of {}; each is checked by itself",
                                            i + 1, submission.requests.size()));
    }
    if (!shown || (shown->feasible() && !report.feasible())) shown = std::move(report);
  }
  if (!submission.opaque.empty())
    shown->warnings.push_back("this answer takes no account of " + submission.opaque);
  return std::move(*shown);
}

}  // namespace

FitReport report_fit(const Query& query, const Match& found, const Cluster& cluster) {
  FitReport report{.cluster = cluster.name,
                   .request = request_flags(query.request),
                   .now = cluster.now,
                   .options = options_of(query, found, cluster),
                   .help = cluster.help};
  for (const Rejection& rejection : found.rejections) {
    report.ruled_out.push_back({rejection.subject.gpus->model->name,
                                rejection_words(rejection, query, cluster), rejection.unknown()});
  }
  for (const Strings& more :
       {cluster.warnings, advice(query, report.options), missing_facts(query, cluster),
        likely_mistakes(query, found.routes, cluster, host_arch())}) {
    report.warnings.insert(report.warnings.end(), more.begin(), more.end());
  }
  if (report.feasible()) return report;
  const RequestTerms conflict = find_conflict(query, cluster);
  for (const RequestTerm& term : in_reading_order(conflict))
    report.conflict.push_back(term_words(term, query, cluster));
  report.explanation = conflict_words(conflict, query, cluster);
  for (const Request& fix : find_fixes(query, conflict, cluster)) {
    report.fixes.push_back(describe_fix(query, fix, cluster));
  }
  return report;
}

Error no_fit_error(const FitReport& report) {
  size_t width = 0;
  for (const Fix& fix : report.fixes) width = std::max(width, display_width(fix.change));
  Strings lines;
  for (const Fix& fix : report.fixes)
    lines.push_back(fmt::format("{:<{}}    {}", fix.change, width, fix.gives));
  if (!report.help.empty()) lines.push_back("Help: " + report.help);
  return answer_no(report.explanation, join(lines, "\n")).value();
}

Result<std::vector<FitReport>> fit(const Submission& submission, std::vector<Target>& targets) {
  const Strings unknown = HETQ_TRY(judge_unknown_options(submission));
  std::vector<FitReport> reports;
  size_t failures = 0;
  for (Target& target : targets) {
    Result<FitReport> report = fit_on(submission, *target.engine);
    // Tags and partitions differ between clusters, so one may not know what another does.
    if (!report && ++failures == targets.size()) return Failure(report.error());
    reports.push_back(report ? std::move(*report) : FitReport{.explanation = report.error().cause});
    if (reports.back().cluster.empty() || targets.size() > 1) reports.back().cluster = target.name;
  }
  for (const Strings& more : {unknown, reading_warnings(submission)}) {
    reports.front().warnings.insert(reports.front().warnings.end(), more.begin(), more.end());
  }
  return reports;
}

}  // namespace hetq
