#include "app/improvements.hpp"

#include <fmt/format.h>

#include "advise/explain.hpp"
#include "match/diagnose.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/request_text.hpp"
#include "slurmtext/update_keys.hpp"

namespace hetq {
namespace {

using std::chrono::minutes;

constexpr size_t kMostShown = 4;
constexpr size_t kMostOtherPartitions = 3;

/// In the order of how little they ask of the job.
enum class Cost { kNothing, kPromise, kSacrifice };

struct Tweak {
  Job job;
  Strings flags;
  std::string effect;
  Cost cost = Cost::kNothing;
};

class ChangeFinder {
 public:
  ChangeFinder(const Job& job, const Cluster& cluster, Twin& twin)
      : job_(job), request_(*job.request), cluster_(cluster), twin_(twin) {}

  std::vector<Tweak> run(Time now) {
    open_gates(now);
    const Result<Query> query = query_of_job(job_, cluster_);
    if (query && !feasible(*query, cluster_)) {
      for (Request& fix : find_fixes(*query, find_conflict(*query, cluster_), cluster_))
        add(std::move(fix), "", Cost::kPromise);
    }
    shorten();
    if (query) widen_hardware(*query);
    if (query) widen_partitions(*query);
    shrink();
    return std::move(changes_);
  }

 private:
  void open_gates(Time now) {
    const auto open = [&](std::string flag, std::string effect, auto change) {
      change(changes_.emplace_back(Tweak{job_, {std::move(flag)}, std::move(effect)}).job);
    };
    const auto release = [](Job& job) {
      job.reason.clear();
      job.priority.reset();
    };
    if (job_.held() && job_.reason != "DependencyNeverSatisfied") open("--release", "", release);
    if (!job_.dependency.empty()) {
      open("--dependency=", "if it can do without", [&](Job& job) {
        job.dependency.clear();
        if (job.reason.starts_with("Dependency")) release(job);
      });
    }
    if (job_.eligible > now) open("--begin=now", "", [](Job& job) { job.eligible.reset(); });
    if (job_.nice > 0) open("--nice=0", "", [](Job& job) { job.nice = 0; });
    if (const std::string& id = job_.id.text(); id.contains("%")) {
      open("--throttle=0", "if all its tasks may run at once",
           [&](Job& job) { job.id = JobId(std::string(cut(id, '%').first) + "]"); });
    }
  }

  /// `request` has the time limit in it, if that changes.
  void add(Request request, std::string effect, Cost cost) {
    Job job = job_;
    Request before = request_;
    before.time_limit = job_.time_limit;
    if (!request.time_limit) request.time_limit = job_.time_limit;
    const Strings flags = changed_flags(before, request);
    const auto can_change = [](const std::string& flag) {
      return contains(changeable_options(), cut(flag, '=').first.substr(2));
    };
    job.time_limit = std::exchange(request.time_limit, std::nullopt);
    job.request = std::make_shared<const Request>(std::move(request));
    const auto demand = twin_.demand_of(job);
    if (flags.empty() || !demand || !std::ranges::all_of(flags, can_change) ||
        std::ranges::find(changes_, flags, &Tweak::flags) != changes_.end()) {
      return;
    }
    const auto old = twin_.demand_of(job_);
    Strings more;
    for (const GpuModel* model : models_of(*demand)) {
      if (!old || !contains(models_of(*old), model)) more.push_back(model->name);
    }
    if (!more.empty())
      effect += (effect.empty() ? "if it can run on " : ", and on ") + in_words(more, "or");
    changes_.push_back({std::move(job), flags, std::move(effect), cost});
  }

  void shorten() {
    if (!job_.time_limit) return;
    const auto with_limit = [&](Duration limit, std::string effect, Cost cost) {
      Request request = request_;
      request.time_limit = std::chrono::ceil<minutes>(limit);
      if (request.time_limit < job_.time_limit) add(std::move(request), std::move(effect), cost);
    };
    const auto estimate = twin_.estimate(job_);
    if (estimate->basis == Estimate::Basis::kLikeJobs) {
      constexpr double kMargin = 1.25;
      double slowdown = 1;
      for (const auto& [model, each] :
           estimate->pace ? estimate->pace->slowdowns : Pace().slowdowns)
        slowdown = std::max(slowdown, each);
      const Duration longest =
          scaled(Duration(1), slowdown * std::exp(estimate->circles.front()->logs.back()));
      with_limit(std::max(Duration(1), scaled(longest, kMargin)),
                 "its longest earlier run took " + duration_words(longest), Cost::kNothing);
    } else if (*job_.time_limit < kForever) {
      for (const int parts : {2, 4})
        with_limit(*job_.time_limit / parts, "if it needs no longer", Cost::kPromise);
    }
    for (const Qos& qos : cluster_.policy.qos) {
      for (const Cap& cap : qos.name == request_.qos ? qos.caps : std::vector<Cap>()) {
        if (cap.resource == Cap::Resource::kMinutes)
          with_limit(minutes(cap.most), "if it needs no longer", Cost::kPromise);
      }
    }
  }

  void widen_hardware(const Query& query) {
    using Kind = RequestTerm::Kind;
    for (const RequestTerm& term : terms_of(query, cluster_)) {
      if (contains(std::array{Kind::kClause, Kind::kGpuType, Kind::kExclude, Kind::kNodeList},
                   term.kind))
        add(without(query, {term}).request, "", Cost::kPromise);
    }
    // Any GPU of its vendor that is at least as large is the nearest thing to the one it names.
    std::optional<double> least;
    Strings vendors;
    for (const Route& route : match(query, cluster_).routes) {
      const auto size = vram_bounds(route.model);
      if (!size) return;
      least = std::min(least.value_or(size->first), size->first);
      add_unique(vendors, route.model->shared(&GpuSpec::vendor));
    }
    if (!least || vendors.size() != 1 || query.has_needs) return;
    Request request = request_;
    request.set_gpu_type("");
    request.constraint = fmt::format("vram>={}G", *least);
    for (const Hardware* hardware : cluster_.hardware_classes()) {
      for (const GpuSet& set : hardware->gpus)
        add_unique(vendors, set.model->shared(&GpuSpec::vendor));
    }
    if (vendors.size() > 1) request.constraint += "&vendor=" + vendors.front();
    add(std::move(request), "", Cost::kNothing);
  }

  void widen_partitions(Query query) {
    const Partition* own =
        cluster_.find_partition(request_.partitions.empty() ? "" : request_.partitions[0]);
    query.request.partitions.clear();
    query.any_partition = true;
    Strings names;
    for (const Route& route : match(query, cluster_).routes) {
      const Partition* other = route.partition;
      if (own == nullptr || other == nullptr || !other->up || route.needs_other_account ||
          contains(request_.partitions, other->name) || contains(names, other->name) ||
          names.size() == kMostOtherPartitions) {
        continue;
      }
      Strings catches;
      if (other->preemptible && !own->preemptible) catches.emplace_back("can be preempted");
      if (other->billing != own->billing) catches.emplace_back("is billed differently");
      Request request = request_;
      request.partitions.push_back(names.emplace_back(other->name));
      add(std::move(request), catches.empty() ? "" : "there it " + in_words(catches),
          catches.empty() ? Cost::kNothing : Cost::kPromise);
    }
  }

  void shrink() {
    Request fewer = request_;
    for (GresAsks* asks : fewer.gpu_lists()) {
      if (asks->size() == 1) asks->front().count = (asks->front().count + 1) / 2;
    }
    add(std::move(fewer), "with half the GPUs, it will run longer", Cost::kSacrifice);
    if (Request less = request_; less.memory > Bytes::gib(1)) {
      less.memory = Bytes::mib(less.memory->in_mib() / 2);
      add(std::move(less), "if half the memory is enough", Cost::kSacrifice);
    }
    if (Request less = request_; less.cpus_per_task > 1) {
      less.cpus_per_task = *less.cpus_per_task / 2;
      add(std::move(less), "with half the CPUs, it may run longer", Cost::kSacrifice);
    }
  }

  const Job& job_;
  const Request& request_;
  const Cluster& cluster_;
  Twin& twin_;
  std::vector<Tweak> changes_;
};

}  // namespace

std::optional<std::pair<double, double>> vram_bounds(const GpuModel* model) {
  if (model == nullptr) return std::nullopt;
  const auto [least, most] = std::ranges::minmax_element(model->variants, {}, &GpuSpec::vram_gb);
  return least->vram_gb ? std::optional(std::pair(*least->vram_gb, *most->vram_gb)) : std::nullopt;
}

Result<Query> query_of_job(const Job& job, const Cluster& cluster) {
  Request request = *job.request;
  request.time_limit = job.time_limit < kForever ? job.time_limit : std::nullopt;
  return make_query(std::move(request), cluster);
}

std::vector<Suggestion> find_improvements(const WhyReport& report, size_t index,
                                          const Cluster& cluster, Forecaster& forecaster) {
  constexpr Sampling kQuick{.most_samples = 60, .effort = 20'000'000};
  constexpr Duration kLeastSaving{5};
  Twin& twin = forecaster.twin();
  const Job& job = report.job;
  // A start on a slower GPU may be no gain, and an array is done when its last task is.
  const auto pace = twin.estimate(job)->pace;
  const bool by_finish = task_count(job.id) > 1 || (pace && pace->slowdowns.size() > 1);
  const Outlook before = twin.try_change(index, job, kQuick);
  std::vector<std::pair<Cost, Suggestion>> found;
  for (Tweak& change : ChangeFinder(job, cluster, twin).run(report.now)) {
    const Outlook after = twin.try_change(index, change.job, kQuick);
    const bool frees_it = report.can_start == false && !change.job.held() &&
                          (job.held() || !twin.demand_of(job)) && twin.demand_of(change.job);
    if (!after.start && !frees_it) continue;
    std::optional<Duration> saves;
    if (before.start && after.start) {
      const bool same_limit = change.job.time_limit == job.time_limit;
      saves = by_finish && same_limit && before.finish && after.finish
                  ? before.finish->p50 - after.finish->p50
                  : before.start->p50 - after.start->p50;
      // These samples are fewer than those of the forecast that is shown beside them.
      if (!by_finish && report.outlook.start)
        saves = std::min(*saves, report.outlook.start->p50 - report.now);
      if (*saves < std::max(kLeastSaving, (before.start->p50 - report.now) / 10)) continue;
    }
    Strings words = {"hetq", "update",
                     job.id.text().contains("[") ? std::to_string(job.id.number()) : job.id.text()};
    for (const std::string& flag : change.flags)
      words.push_back(flag.ends_with('=') ? flag : flag_words(flag));
    found.emplace_back(change.cost, Suggestion{std::move(change.flags), join(words, " "),
                                               std::move(change.effect), saves, after.start});
  }
  // A change that asks more of the job is shown only if it saves clearly more.
  std::ranges::stable_sort(found, {}, [](auto& each) {
    return std::pair(each.first, -each.second.saves.value_or(kForever));
  });
  std::vector<Suggestion> kept;
  std::map<Cost, Duration> best;
  for (auto& [cost, suggestion] : found) {
    const auto outdoes = [&, own = cost, saves = suggestion.saves](const auto& cheaper) {
      return cheaper.first == own || !saves || *saves > cheaper.second + cheaper.second / 10;
    };
    if (kept.size() == kMostShown || !std::ranges::all_of(best, outdoes)) continue;
    best.try_emplace(cost, suggestion.saves.value_or(Duration(0)));
    kept.push_back(std::move(suggestion));
  }
  return kept;
}

}  // namespace hetq
