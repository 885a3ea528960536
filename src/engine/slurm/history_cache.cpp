#include "engine/slurm/history_cache.hpp"

#include <fmt/format.h>

#include <set>

#include "slurmtext/trace.hpp"
#include "sys/file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

using std::chrono::days;
using std::chrono::minutes;

constexpr Duration kAskAgainAfter{30};
constexpr Duration kRestAfterTimeout = minutes(30);
/// slurmdbd hears of a job's end some time after it.
constexpr Duration kOverlap = minutes(10);
constexpr std::string_view kVersion = "hetq-history-1";

/// One file: a line with its version, when it was last complete and when to ask again; then a
/// trace.
struct Shelf {
  std::string path;
  bool own = true;
  Duration span;
  size_t most = 0;
  Time synced{};
  Time due{};
  std::vector<Job> jobs{};

  void load() {
    const std::string text = read_file(path, 4 * kMaxTextBytes).value_or("");
    const auto words = split(cut(text, '\n').first, ' ');
    if (words.size() != 3 || words[0] != kVersion) return;
    synced = parse_time(words[1]).value_or(Time());
    due = parse_time(words[2]).value_or(Time());
    jobs = read_trace(text, path).value_or(Trace()).jobs;
  }

  void save() const {
    if (!make_private_folder(parent_folder(path))) return;
    static_cast<void>(
        replace_file(path, fmt::format("{} {} {}\n{}", kVersion, synced.time_since_epoch().count(),
                                       due.time_since_epoch().count(), trace_text(jobs))));
  }

  void merge(std::vector<Job> news, const std::string& user, Time now) {
    std::ranges::move(jobs, std::back_inserter(news));
    std::set<std::pair<std::string, Time>> seen;
    std::erase_if(news, [&](const Job& job) {
      return !job.started || !job.submitted || job.nodes.empty() || job.ended < now - span ||
             (job.user == user) != own || !seen.emplace(job.raw_id, *job.started).second;
    });
    std::ranges::stable_sort(news, std::greater<>(), &Job::ended);
    news.resize(std::min(news.size(), most));
    std::ranges::stable_sort(news, {}, &Job::submitted);
    jobs = std::move(news);
  }
};

}  // namespace

std::vector<Job> cached_history(const SlurmCommands& slurm, const std::string& cluster,
                                bool only_own) {
  std::string name = (slurm.remote() != nullptr ? slurm.remote()->ssh.host() + "-" : "") + cluster;
  std::ranges::replace(name, '/', '_');
  const std::string stem = fmt::format("{}/history/{}", state_folder(), name);
  std::vector<Shelf> shelves = {{stem + "-own.txt", true, days(30), 5'000}};
  if (!only_own) shelves.push_back({stem + "-others.txt", false, days(3), 20'000});
  const Time now = clock_now();
  const JobQuery query{random_word()};
  std::vector<Shelf*> stale;
  std::vector<Command> calls;
  for (Shelf& shelf : shelves) {
    shelf.load();
    if (now < shelf.due && shelf.due <= now + kRestAfterTimeout) continue;
    const Duration back = std::clamp(now - shelf.synced + kOverlap, kOverlap, shelf.span);
    stale.push_back(&shelf);
    calls.push_back(sacct(query, {shelf.own ? "--user=" + slurm.user() : "--allusers",
                                  fmt::format("--starttime=now-{}", back.count()), "--endtime=now",
                                  "--state=CD,F,TO,CA,OOM,NF,PR"}));
  }
  const std::vector<CommandOutput> outputs =
      calls.empty() ? std::vector<CommandOutput>()
                    : slurm.run_all(calls).value_or(std::vector<CommandOutput>());
  for (size_t i = 0; i < outputs.size(); ++i) {
    Shelf& shelf = *stale[i];
    const bool gave_up = outputs[i].timed_out || outputs[i].too_long;
    shelf.due = now + (gave_up ? kRestAfterTimeout : kAskAgainAfter);
    if (outputs[i].status == 0) shelf.merge(query.read_sacct(outputs[i].out), slurm.user(), now);
    // A database that cannot deliver weeks in time is not asked for them again.
    if (outputs[i].status == 0 || gave_up) shelf.synced = now;
    shelf.save();
  }
  for (size_t i = 1; i < shelves.size(); ++i)
    std::ranges::move(shelves[i].jobs, std::back_inserter(shelves[0].jobs));
  return std::move(shelves[0].jobs);
}

}  // namespace hetq
