#include "app/fit.hpp"

#include <fmt/format.h>

#include <set>

#include "advise/explain.hpp"
#include "advise/workloads.hpp"
#include "app/prospects.hpp"
#include "app/read_submission.hpp"
#include "match/diagnose.hpp"
#include "match/policy.hpp"
#include "match/warnings.hpp"
#include "model/hostlist.hpp"
#include "slurmtext/control_text.hpp"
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
      option.gpus += node.gpus_in(i);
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
  if (best.needs_other_account) gives += ", with -A " + in_words(abridged(best.accounts), "or");
  gives += best.availability == Availability::kNow ? ", starts now" : ", " + best.why_no_start;
  return {request_flags(request), fix_words(query, fix, cluster), gives};
}

Strings advice(const Query& query, const std::vector<FitOption>& options) {
  Strings notes;
  if (query.gpu_implied && query.derived.empty())
    notes.emplace_back("the needs describe a GPU and no count is given, so one GPU is assumed");
  if (options.empty() || query.has_needs) return notes;
  if (query.any_partition && !options.front().partitions.empty()) {
    notes.emplace_back(
        "this cluster has no default partition: a job without needs must name one with -p");
  }
  if (options.front().needs_other_account) {
    notes.push_back("your default account cannot run this job; add -A " +
                    in_words(abridged(options.front().accounts), "or"));
  }
  return notes;
}

/// Each GPU model appears once, with the fewest GPUs that hold the job.
Result<FitReport> fit_variants(const Submission& submission, Derivation derivation,
                               Cluster& cluster, Engine& engine) {
  const Variant best = best_variant(derivation, cluster);
  const Query nearest = HETQ_TRY(query_of(submission, best, cluster));
  const auto forecaster =
      HETQ_TRY(Forecaster::open(engine, cluster,
                                {value_of(submission.settings(), "speeds"),
                                 {},
                                 proposed_job(submission, nearest, cluster, engine)}));
  std::optional<FitReport> all;
  std::vector<RuledOut> ruled_out;
  Strings warnings = derivation.warnings;
  for (Variant& variant : std::exchange(derivation.variants, {})) {
    const Query query = HETQ_TRY(query_of(submission, variant, cluster));
    const Match found = match_own(query, variant, cluster);
    std::ranges::move(ruled_out_of(found, query, cluster), std::back_inserter(ruled_out));
    if (!found.feasible()) continue;
    FitReport report = report_fit(query, found, cluster);
    const Job job = proposed_job(submission, query, cluster, engine);
    if (derivation.workload)
      forecaster->twin().assume(
          job, {estimated_slowdowns(*derivation.workload, cluster, job.gpus, best.gpus)});
    add_forecasts(report, job, query, found, cluster, *forecaster);
    for (FitOption& option : report.options) option.gpus_taken = job.gpus;
    add_all_unique(warnings, report.warnings);
    add_all_unique(warnings, tight_fits(derivation, variant, found.routes));
    if (all) add_all_unique(all->basis, report.basis);
    if (all) std::ranges::move(report.options, std::back_inserter(all->options));
    if (!all) all = std::move(report);
    derivation.variants.push_back(std::move(variant));
  }
  if (all) {
    if (derivation.variants.size() > 1) put_soonest_first(all->options);
  } else {
    all = report_fit(nearest, match(nearest, cluster), cluster);
    warnings.insert(warnings.end(), all->warnings.begin(), all->warnings.end());
    if (derivation.model && !derivation.finds_count && best.request.wants_gpus())
      warnings.emplace_back("without a number of GPUs, hetq finds how many the model takes");
    derivation.variants = {best};
  }
  all->ruled_out = std::move(ruled_out);
  all->warnings = std::move(warnings);
  all->derivation = std::move(derivation);
  return std::move(*all);
}

}  // namespace

Result<FitReport> fit_on(const Submission& submission, Engine& engine) {
  if (const Setting* array = find_setting(submission.settings(), "array"))
    HETQ_TRY(at(array->place, parse_array(array->value)));
  const std::optional<Binary> binary = HETQ_TRY(binary_of(submission, engine));
  Cluster cluster = HETQ_TRY(engine.cluster(Detail::kAccess));
  std::optional<FitReport> shown;
  for (size_t i = 0; i < submission.requests.size(); ++i) {
    FitReport report;
    if (i == 0) {
      report = HETQ_TRY(fit_variants(
          submission, HETQ_TRY(derive_needs(submission, binary, cluster)), cluster, engine));
    } else {
      const Query query = HETQ_TRY(query_of(submission, i, cluster));
      report = report_fit(query, match(query, cluster), cluster);
    }
    const Result<std::string> rule = apply_gpu_policy(
        i == 0 ? report.derivation.variants[0].request : submission.requests[i], cluster);
    if (rule != "")
      report.warnings.push_back(rule ? *rule : rule.error().cause + ". " + rule.error().remedy);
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

std::vector<RuledOut> ruled_out_of(const Match& found, const Query& query, const Cluster& cluster) {
  std::vector<RuledOut> all;
  for (const Rejection& each : found.rejections)
    all.push_back(
        {each.subject.gpus->model->name, rejection_words(each, query, cluster), each.unknown()});
  return all;
}

FitReport report_fit(const Query& query, const Match& found, const Cluster& cluster) {
  FitReport report{.cluster = cluster.name,
                   .request = request_flags(query.request),
                   .now = cluster.now,
                   .options = options_of(query, found, cluster),
                   .help = cluster.help};
  report.ruled_out = ruled_out_of(found, query, cluster);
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
  return answer_no(report.explanation, join(lines, "\n")).error();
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
