#include "app/compose.hpp"

#include <fmt/format.h>

#include <thread>

#include "engine/compose/composer.hpp"
#include "model/hostlist.hpp"
#include "model/pools.hpp"
#include "site/published.hpp"
#include "site/site_file.hpp"

namespace hetq {
namespace {

/// What the operator asks of that pool; nothing if that is nothing.
Result<std::optional<Layout>> asked_of(const Pool& pool, const Strings& words,
                                       const Cluster& cluster) {
  std::optional<Layout> asked;
  for (const std::string& word : words) {
    const auto [list, number] = cut(word, '=');
    const auto count = to_integer(trim(number));
    if (same_key(word, "default")) {
      asked.emplace();
      for (size_t i = 0; i < pool.hosts.size(); ++i) (*asked)[pool.hosts[i]] = pool.home[i];
      continue;
    }
    if (!(count >= 0 && count <= INT_MAX / 4096))
      return bad_input(fmt::format("'{}' is not part of a layout", word),
                       "Write HOSTS=COUNT, such as gc001=4, or default.");
    for (const std::string& host : HETQ_TRY(expand_hosts(list))) {
      const auto moves_it = [&](const Pool& each) {
        return contains(each.hosts, host) && !contains(each.pinned, host);
      };
      if (std::ranges::none_of(cluster.pools, moves_it))
        return bad_input(fmt::format("{} is pinned, or is no host of a pool", host),
                         "`hetq compose` lists the hosts.");
      if (moves_it(pool)) (asked ? *asked : asked.emplace())[host] = static_cast<int>(*count);
    }
  }
  return asked;
}

Status note_asked(PoolRecord& record, const Pool& pool, const Strings& words,
                  const Cluster& cluster) {
  if (const auto asked = HETQ_TRY(asked_of(pool, words, cluster))) {
    record.asked = *asked;
    record.asked_is_due = true;
  }
  return {};
}

Failure no_pools() {
  return answer_no("there is no composable pool here", "A site file describes one as a [[pool]].");
}

class ComposeLoop {
 public:
  ComposeLoop(Engine& engine, const Cluster& site, const ComposeOptions& options)
      : folder_(engine.conf_folder()),
        site_(site),
        options_(options),
        composer_(engine, site, options.say) {}

  Status run() {
    Strings layout = options_.layout;
    while (!options_.should_stop()) {
      Result<Journal> journal = Journal::open(folder_, kPatience);
      if (!journal &&
          (!options_.watch || !layout.empty() || !path_exists(folder_ + "/hetq-compose.lock") ||
           journal.error().kind != ErrorKind::kNo))
        return Failure(journal.error());
      Composer::Outcome outcome = Composer::Outcome::kSettled;
      for (const Pool& pool :
           journal ? std::span<const Pool>(site_.pools) : std::span<const Pool>()) {
        if (!pool.driven()) continue;
        HETQ_TRY(note_asked(journal->of(pool.name), pool, layout, site_));
        outcome = std::max(outcome, round(pool, *journal));
      }
      if (journal) layout.clear();
      if (outcome == Composer::Outcome::kSettled && !options_.watch) break;
      journal = Journal();
      if (outcome != Composer::Outcome::kChanged) pause();
    }
    return finish();
  }

 private:
  static constexpr Duration kPatience{3};
  using Clock = std::chrono::steady_clock;

  /// After a failure, a pool rests for longer each time, so that a broken fabric is not hammered.
  Composer::Outcome round(const Pool& pool, Journal& journal) {
    constexpr Duration kLongestRest = std::chrono::minutes(15);
    auto& [until, length] = rests_[pool.name];
    if (Clock::now() < until) return Composer::Outcome::kSettled;
    const Result<Composer::Outcome> outcome = composer_.round(pool.name, journal);
    if (outcome == Composer::Outcome::kSettled) length = {};
    if (outcome) return *outcome;
    static_cast<void>(composer_.let_go(pool.name, journal));
    length = std::min(kLongestRest, std::max(2 * length, 2 * options_.interval));
    until = options_.watch ? Clock::now() + length : Clock::time_point::max();
    Error error = outcome.error();
    error.cause = fmt::format("pool {}: {}", pool.name, error.cause);
    options_.watch || failure_ ? options_.say(describe(error)) : void(failure_ = std::move(error));
    return Composer::Outcome::kSettled;
  }

  void report_broken() {
    for (const auto& [host, why] : composer_.take_broken()) {
      const Error error{ErrorKind::kEngine, fmt::format("{} stays out of service: {}", host, why),
                        "The next run tries again."};
      options_.watch || failure_ ? options_.say(describe(error)) : void(failure_ = error);
    }
  }

  void pause() {
    constexpr int kRoundsBetweenRetries = 6;
    if (options_.watch && ++pauses_ % kRoundsBetweenRetries == 0) report_broken();
    for (const auto end = Clock::now() + options_.interval;
         Clock::now() < end && !options_.should_stop();)
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }

  Status finish() {
    report_broken();
    if (options_.should_stop()) {
      Journal journal = HETQ_TRY(Journal::open(folder_, kPatience));
      for (const Pool& pool : site_.pools) {
        if (pool.driven()) HETQ_TRY(composer_.let_go(pool.name, journal));
      }
    }
    return failure_ ? Status(Failure(*failure_)) : Status();
  }

  const std::string folder_;
  const Cluster& site_;
  const ComposeOptions& options_;
  Composer composer_;
  std::map<std::string, std::pair<Clock::time_point, Duration>> rests_;
  std::optional<Error> failure_;
  int pauses_ = 0;
};

}  // namespace

Result<std::vector<PoolView>> show_pools(Engine& engine, const Strings& layout) {
  Cluster cluster = HETQ_TRY(engine.cluster(Detail::kAccess));
  if (cluster.pools.empty()) return no_pools();
  open_pools(cluster, WhichPools::kAll);
  const std::vector<Job> queue = HETQ_TRY(engine.jobs({.live = true}));
  const bool has_journal = engine.runs_jobs() && !engine.conf_folder().empty();
  auto records = has_journal ? HETQ_TRY(read_journal(engine.conf_folder()))
                             : std::map<std::string, PoolRecord>();
  std::vector<PoolView> views;
  for (size_t i = 0; i < cluster.pools.size(); ++i) {
    const Pool& pool = cluster.pools[i];
    PoolView& view = views.emplace_back(view_pool(cluster, i, queue, engine.now()));
    PoolRecord& record = records[pool.name];
    HETQ_TRY(note_asked(record, pool, layout, cluster));
    HETQ_TRY(decide(view, pool, record));
    for (const auto& each : record.change ? record.change->target : Layout()) {
      const auto host = std::ranges::find(view.hosts, each.first);
      if (host != view.hosts.end())
        view.remarks[static_cast<size_t>(host - view.hosts.begin())] =
            fmt::format("changing to {}", each.second);
    }
  }
  return views;
}

Status compose(Engine& engine, const ComposeOptions& options) {
  if (!engine.speaks_slurm() || !engine.runs_jobs() || engine.conf_folder().empty()) {
    return bad_input("GPUs are moved only for this machine's own Slurm",
                     "Run it on the controller. A rehearsal recomposes by itself.");
  }
  if (engine.site_path().empty()) return no_pools();
  const Cluster site = as_published(
      HETQ_TRY(parse_site(HETQ_TRY(read_file(engine.site_path())), engine.site_path())));
  if (site.pools.empty()) return no_pools();
  if (std::ranges::none_of(site.pools, &Pool::driven))
    return at(site.pools[0].place,
              bad_input("no pool says how its fabric is driven", "Give it redfish or a command."));
  const Strings prepared = HETQ_TRY(engine.cluster(Detail::kHardware)).prepared_pools;
  for (const Pool& pool : site.pools) {
    const bool asked =
        HETQ_TRY(asked_of(pool, options.layout, site)) && !contains(options.layout, "default");
    if (asked && !pool.driven())
      return at(pool.place, bad_input(fmt::format("hetq does not drive pool {}", pool.name),
                                      "Give it redfish or a command."));
    if (pool.driven() && !contains(prepared, pool.name))
      return bad_input(fmt::format("Slurm is not set up for pool {}", pool.name),
                       "Run `hetq site slurm-conf`, and restart slurmctld.");
  }
  return ComposeLoop(engine, site, options).run();
}

}  // namespace hetq
