#include "app/study.hpp"

#include <fmt/format.h>

#include <thread>

#include "advise/recipe.hpp"
#include "app/job_environment.hpp"
#include "app/read_submission.hpp"
#include "match/settle.hpp"

namespace hetq {
namespace {

Status check_study(const Submission& submission) {
  const Setting* each = find_setting(submission.settings(), "each");
  if (each != nullptr && !contains(Strings{"gpu", "gpus"}, lower(each->value)))
    return at(each->place, bad_input(fmt::format("a job cannot be run on each '{}'", each->value),
                                     "Write --each gpu."));
  for (const std::string_view option : {"output", "error"}) {
    const Setting* file = find_setting(submission.settings(), option);
    const auto names = {"%j", "%J", "%A", "%N", "/dev/null"};
    if (file != nullptr &&
        std::ranges::none_of(names, [&](const char* part) { return file->value.contains(part); }))
      return at(file->place,
                bad_input("every run would write to the same file", "Put %j in its name."));
  }
  return check_placeable(submission);
}

/// The request, narrowed until it can get no other model or CPU architecture than the route's.
Request pinned_to(Request request, const Route& route, const Cluster& cluster) {
  const GpuModel& model = *route.model;
  const std::string& type = subject_at(cluster, route.witness.front()).gpus->type;
  AddedNeeds terms;
  for (const std::string& term :
       {"gpu=" + (model.variants.size() == 1 ? model.variants[0].id : type),
        "arch=" + route.arch}) {
    const auto constraint = parse_constraint(term, cluster);
    if (constraint && admits(*constraint, subject_at(cluster, route.witness.front())))
      terms.push_back({.term = term});
  }
  request.constraint = with_needs(request.constraint, terms);
  const Result<Query> query = make_query(request, cluster);
  for (const Route& other : query ? match(*query, cluster).routes : std::vector<Route>()) {
    if (other.model == &model && other.arch == route.arch) continue;
    for (const Place place : other.places) {
      const Node& node = cluster.nodes[place.node];
      const auto is_wanted = [&](const GpuSet& set) { return set.model.get() == &model; };
      if (other.arch == route.arch && std::ranges::any_of(node.hardware->gpus, is_wanted)) {
        if (!request.wants_gpus()) request.gpus_per_node = {{"", 1}};
        request.set_gpu_type(type);
      } else {
        request.exclude.push_back(node.name);
      }
    }
  }
  return request;
}

class StudyPlanner {
 public:
  StudyPlanner(Submission submission, Engine& engine, Cluster cluster)
      : submission_(std::move(submission)), engine_(engine), cluster_(std::move(cluster)) {
    // Each run is queued at once; the waiting is for all of them.
    std::erase_if(submission_.components.front(),
                  [](const Setting& each) { return each.name == "wait"; });
  }

  Result<Study> plan() {
    const Derivation derivation =
        HETQ_TRY(derive_needs(submission_, HETQ_TRY(binary_of(submission_, engine_)), cluster_));
    const Variant& best = best_variant(derivation, cluster_);
    study_.notes = derivation_lines(derivation, best);
    study_.warnings = derivation.warnings;
    for (const Variant& variant : derivation.variants) {
      const Query query = HETQ_TRY(query_of(submission_, variant, cluster_));
      const Match found = match_own(query, variant, cluster_);
      if (&variant == &best && !found.feasible())
        return Failure(why_nothing_fits(query, found, cluster_));
      add_runs(variant, found.routes);
      std::ranges::move(ruled_out_of(found, query, cluster_), std::back_inserter(study_.skipped));
    }
    if (!study_.runs.empty()) return std::move(study_);
    Strings lines;
    for (const RuledOut& each : study_.skipped)
      lines.push_back(fmt::format("{}: {}", each.gpu, each.reason));
    return answer_no("no GPU model can take the job now", join(lines, "\n"));
  }

 private:
  void add_runs(const Variant& variant, std::vector<Route> routes) {
    std::ranges::stable_sort(routes, {}, [](const Route& route) {
      return std::tuple(route.availability == Availability::kOutOfService,
                        route.partition == nullptr, route.needs_other_account);
    });
    std::set<std::pair<const GpuModel*, std::string>> seen;
    for (const Route& route : routes) {
      if (route.model == nullptr || !seen.emplace(route.model, route.arch).second) continue;
      Result<StudyRun> run = plan_run(variant, route);
      if (run) study_.runs.push_back(std::move(*run));
      if (!run) study_.skipped.push_back({route.model->name, run.error().cause});
    }
  }

  Result<StudyRun> plan_run(const Variant& variant, const Route& route) {
    const Node& node = cluster_.nodes[route.witness.front().node];
    if (route.partition == nullptr) return answer_no("outside the queue: ssh " + node.name, "");
    if (route.availability == Availability::kOutOfService) return answer_no("out of service", "");
    const bool open = !route.needs_other_account && route.accounts.empty();
    if (!open && route.accounts.size() > 1)
      return answer_no(fmt::format("choose -A {}", in_words(abridged(route.accounts), "or")), "");
    Request request = pinned_to(variant.request, route, cluster_);
    if (!open && (route.needs_other_account || !cluster_.user || cluster_.user->accounts.empty()))
      request.account = route.accounts.front();
    const Query query = HETQ_TRY(make_query(request, cluster_));
    const Match found = match(query, cluster_);
    if (!found.feasible()) return answer_no("it cannot be told apart from another model", "");
    const std::string here = submitting_arch(engine_);
    StudyRun run{route.model->name, variant.gpus, route.arch};
    for (const Route& each : HETQ_TRY(settle(query, found, cluster_, here)).routes)
      add_unique(run.partitions, each.partition->name);
    run.account = open ? "" : route.accounts.front();
    run.plan = engine_.speaks_slurm() ? HETQ_TRY(compile_for_slurm(query, cluster_, engine_))
                                      : Plan{.request = request};
    run.plan.submission = submission_;
    const GpuSet& set = *subject_at(cluster_, route.witness.front()).gpus;
    const Recipe recipe = recipes_for({{&set, route.arch}}, cluster_, here).front();
    Strings variables = {"HETQ_GPU=" + route.model->name};
    for (const auto& [name, value] : recipe.variables())
      variables.push_back(fmt::format("{}={}", name, value));
    std::erase_if(variables, [](const std::string& each) {
      return each.find_first_of(",'\"") != std::string::npos;
    });
    set_job_environment(run.plan.submission, variables, !route.arch.empty() && route.arch != here);
    run.toolchain = trim(fmt::format("{} {}", upper(recipe.backend), join(recipe.targets, ",")));
    for (const std::string& problem : recipe.problems) add_unique(study_.warnings, problem);
    if (run.plan.submission.starts_afresh) add_unique(study_.notes, afresh_words(route.arch));
    return run;
  }

  Submission submission_;
  Engine& engine_;
  Cluster cluster_;
  Study study_;
};

}  // namespace

Result<Study> plan_study(const Submission& submission, Engine& engine) {
  HETQ_TRY(check_study(submission));
  return StudyPlanner(submission, engine, HETQ_TRY(engine.cluster(Detail::kAccess))).plan();
}

int start_study(Study& study, Engine& engine, const Progress& progress) {
  int status = 0;
  for (StudyRun& run : study.runs) {
    const Progress own{[&](const JobId& id, std::string_view cluster) {
                         run.id = id;
                         progress.accepted(id, cluster);
                       },
                       progress.say};
    const Status done =
        run.plan.submission.has("dry-run")
            ? dry_run(run.plan, engine, own).transform([&](const std::string& line) {
                run.command = line;
              })
            : carry_out(run.plan, engine, own).transform([](int) {});
    if (done) continue;
    run.failure = done.error().cause;
    progress.say(fmt::format("hetq: {}: {}", run.gpu, describe(done.error())));
    status = std::max(status, static_cast<int>(done.error().kind));
  }
  return status;
}

Result<int> await_study(const Study& study, Engine& engine) {
  JobFilter filter;
  for (const StudyRun& run : study.runs) {
    if (run.id) filter.ids.push_back(*run.id);
  }
  // The pause grows as sbatch --wait's does.
  for (std::chrono::milliseconds pause(200); !filter.ids.empty();
       pause = std::min(pause * 3 / 2, std::chrono::milliseconds(30'000))) {
    const std::vector<Job> jobs = HETQ_TRY(engine.jobs(filter));
    if (std::ranges::all_of(jobs, &Job::finished)) {
      const auto failed =
          std::ranges::find_if(jobs, [](const Job& job) { return job.state != "COMPLETED"; });
      return failed == jobs.end() ? 0 : std::max(1, failed->exit_code.value_or(1));
    }
    std::this_thread::sleep_for(pause);
  }
  return 0;
}

}  // namespace hetq
