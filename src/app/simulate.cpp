#include "app/simulate.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "app/fit.hpp"
#include "app/improvements.hpp"
#include "forecast/fixed_layouts.hpp"
#include "forecast/what_if.hpp"
#include "slurmtext/trace.hpp"
#include "sys/file.hpp"

namespace hetq {
namespace {

constexpr size_t kMaxTraceBytes = size_t{256} << 20;
constexpr auto kStrategies = std::to_array<std::string_view>({"as-asked", "soonest", "fastest"});

std::string first_few(const Strings& items) {
  constexpr ptrdiff_t kMost = 10;
  return in_words(abridged(items, kMost, kMost));
}

Result<Trace> load_trace(const std::string& path, Simulation& result) {
  const std::string text =
      HETQ_TRY(path == "-" ? read_all(STDIN_FILENO, "standard input", kMaxTraceBytes)
                           : read_file(path, kMaxTraceBytes));
  Trace trace = HETQ_TRY(read_trace(text, path));
  if (trace.jobs.empty()) {
    if (trace.unreadable.empty())
      return at(path, bad_input("it has no job that has run to its end",
                                "Save a longer stretch, with sacct's -S."));
    return at(fmt::format("{}:{}", path, trace.unreadable.front().line),
              bad_input("no row can be read. In this one, " + trace.unreadable.front().cause,
                        "Save the trace with `sacct -P`, and leave SLURM_TIME_FORMAT unset."));
  }
  Strings lines;
  for (const BadRow& row : trace.unreadable)
    lines.push_back(std::to_string(result.unreadable_lines.emplace_back(row.line)));
  if (!lines.empty()) {
    result.warnings.push_back(fmt::format("{}: {} cannot be read, at line {}. In the first, {}",
                                          path, counted(std::ssize(lines), "row"), first_few(lines),
                                          trace.unreadable.front().cause));
  }
  if (trace.unfinished > 0) {
    result.warnings.push_back(fmt::format("{}: left out {} that never started or had not ended",
                                          path,
                                          counted(static_cast<int64_t>(trace.unfinished), "job")));
  }
  result.rows = trace.jobs.size();
  result.unfinished = trace.unfinished;
  result.first_submitted = *trace.jobs.front().submitted;
  double waited = 0;
  for (const Job& job : trace.jobs)
    waited +=
        seconds_in(*job.started - *std::max(job.submitted, std::min(job.eligible, job.started)));
  if (trace.has_starts) result.recorded_mean_wait = waited / static_cast<double>(result.rows);
  return trace;
}

/// Its hardware and rules, with no job on it, and nobody's access or past use.
Result<Cluster> emptied(Engine& engine) {
  Cluster cluster = HETQ_TRY(engine.cluster(Detail::kHardware));
  engine.read_limits(cluster);
  cluster.reservations.clear();
  cluster.user.reset();
  for (Association& each : cluster.policy.associations) each.usage.reset();
  for (Node& node : cluster.nodes) {
    node.used = {};
    node.gpu_notes.clear();
  }
  return cluster;
}

std::string why_never(Job job, const Cluster& cluster) {
  Request request = *job.request;
  std::erase_if(request.partitions,
                [&](auto& name) { return cluster.find_partition(name) == nullptr; });
  request.account.clear();
  job.request = std::make_shared<const Request>(std::move(request));
  const Result<Query> query = query_of_job(job, cluster);
  if (!query) return query.error().cause + ".";
  const Match found = match(*query, cluster);
  return found.feasible() ? "A limit, or hardware that is out of service, keeps it out."
                          : report_fit(*query, found, cluster).explanation;
}

void note_assumptions(const std::vector<Job>& jobs, const Cluster& cluster,
                      const SpeedTable& speeds, const std::string& name, Strings& warnings) {
  Strings partitions;
  std::set<std::string> unlisted;
  std::set<const Request*> seen;
  for (const Job& job : jobs) {
    if (!speeds.empty() && job.gpus > 0 && !speeds.pace_of(job.name)) unlisted.insert(job.name);
    const auto& asked = job.request->partitions;
    if (seen.insert(job.request.get()).second && !asked.empty() &&
        std::ranges::none_of(asked, [&](auto& each) { return cluster.find_partition(each); })) {
      add_unique(partitions, job.partition);
    }
  }
  if (!partitions.empty())
    add_unique(warnings, fmt::format("{} has no partition {}, so those jobs go to its default",
                                     name, first_few(partitions)));
  if (!unlisted.empty())
    add_unique(warnings,
               fmt::format("the table has no speeds for {}, so they run alike on every GPU",
                           first_few({unlisted.begin(), unlisted.end()})));
  if (!speeds.missing_models().empty())
    add_unique(warnings, fmt::format("the table has no column for {}, so its speed is taken as 1",
                                     in_words(speeds.missing_models())));
  const auto out = std::ranges::count_if(
      cluster.nodes, [](const Node& node) { return node.state != NodeState::kUp; });
  if (out > 0)
    add_unique(warnings, fmt::format("{} has {} out of service, which the replay does not use",
                                     name, counted(out, "node")));
}

class Simulator {
 public:
  Simulator(const SimulateOptions& options, size_t targets, Simulation& result, const Trace& trace)
      : options_(options),
        result_(result),
        jobs_(trace.jobs),
        runs_(targets * (1 + options.additions.size()) * options.strategies.size()) {}

  Status run(const std::string& name, const Cluster& cluster) {
    const SpeedTable speeds =
        options_.speeds_path.empty()
            ? SpeedTable()
            : HETQ_TRY(SpeedTable::read(HETQ_TRY(speeds_text()), options_.speeds_path, cluster));
    note_assumptions(jobs_, cluster, speeds, name, result_.warnings);
    for (const Strategy strategy : options_.strategies) {
      const std::string title = options_.strategies.size() > 1
                                    ? fmt::format("{}, {}", name, strategy_word(strategy))
                                    : name;
      if (strategy != Strategy::kAsAsked && speeds.empty())
        add_unique(
            result_.warnings,
            "without --speeds every GPU is as fast as any other, and there is nothing to choose");
      Scenario scenario{title, strategy, replay(jobs_, cluster, speeds, strategy, [&](size_t done) {
                          report(title,
                                 static_cast<double>(done) / static_cast<double>(jobs_.size()));
                        })};
      const std::vector<size_t>& never = scenario.replay.never_run;
      for (const size_t index : never) scenario.never_run.push_back(jobs_[index].id.text());
      if (!never.empty()) {
        add_unique(result_.warnings, fmt::format("{} can never run on {}: {}. For the first: {}",
                                                 counted(std::ssize(never), "job"), name,
                                                 first_few(scenario.never_run),
                                                 why_never(jobs_[never.front()], cluster)));
      }
      ++played_;
      auto fixed = best_fixed_layout(jobs_, cluster, speeds, strategy, scenario.replay);
      result_.scenarios.push_back(std::move(scenario));
      if (!fixed) continue;
      result_.scenarios.push_back({fmt::format("{}, best fixed layout: {}", title, fixed->words),
                                   strategy, std::move(fixed->replay)});
      for (const size_t index : result_.scenarios.back().replay.never_run)
        result_.scenarios.back().never_run.push_back(jobs_[index].id.text());
    }
    if (options_.backtest && !result_.backtest) {
      result_.backtest = backtest(jobs_, cluster, speeds, [&](size_t done) {
        if (options_.progress)
          options_.progress("backtest", static_cast<double>(done) / kBacktestMoments);
      });
    }
    return {};
  }

 private:
  /// Read once, since it may be a pipe.
  Result<std::string> speeds_text() {
    if (!speeds_text_) speeds_text_ = HETQ_TRY(read_file(options_.speeds_path));
    return *speeds_text_;
  }

  void report(const std::string& title, double share) const {
    if (options_.progress)
      options_.progress(title, (static_cast<double>(played_) + share) / static_cast<double>(runs_));
  }

  const SimulateOptions& options_;
  Simulation& result_;
  const std::vector<Job>& jobs_;
  const size_t runs_;
  size_t played_ = 0;
  std::optional<std::string> speeds_text_;
};

}  // namespace

Result<Strategy> parse_strategy(std::string_view word) {
  const auto* found = std::ranges::find(kStrategies, lower(word));
  if (found != kStrategies.end()) return static_cast<Strategy>(found - kStrategies.begin());
  return bad_input(fmt::format("'{}' is not a way to choose", word),
                   "Write as-asked, soonest or fastest, or several with commas.");
}

std::string_view strategy_word(Strategy strategy) {
  return kStrategies[static_cast<size_t>(strategy)];
}

Result<Simulation> simulate(const SimulateOptions& options, std::vector<Target>& targets) {
  Simulation result{options.trace_path};
  const Trace trace = HETQ_TRY(load_trace(options.trace_path, result));
  if (options.backtest && !trace.has_starts) {
    return at(options.trace_path, bad_input("a backtest needs to know when each job really started",
                                            "Add the columns Start and NodeList."));
  }
  // Every scenario is checked before the first is played.
  std::vector<std::pair<std::string, Cluster>> clusters;
  for (Target& target : targets) {
    const Cluster cluster = HETQ_TRY(emptied(*target.engine));
    const std::string name =
        targets.size() > 1 || cluster.name.empty()
            ? base_name(target.name.ends_with('/') ? parent_folder(target.name) : target.name)
            : cluster.name;
    clusters.emplace_back(name, cluster);
    for (const std::string& addition : options.additions)
      clusters.emplace_back(fmt::format("{} + {}", name, addition),
                            HETQ_TRY(at("--add", with_more_gpus(cluster, addition))));
  }
  Simulator simulator(options, targets.size(), result, trace);
  for (const auto& [name, cluster] : clusters) HETQ_TRY(simulator.run(name, cluster));
  return result;
}

}  // namespace hetq
