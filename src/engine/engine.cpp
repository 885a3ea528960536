#include "engine/engine.hpp"

#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "model/pools.hpp"
#include "site/builtin_catalogue.hpp"
#include "site/overlay.hpp"
#include "site/site_file.hpp"
#include "sys/file.hpp"
#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq {

std::string Engine::user() const { return remote() != nullptr ? remote()->user : user_name(); }
Time Engine::now() const { return clock_now(); }

Result<Cluster> Engine::cluster(Detail /*detail*/) { return unable(); }
Result<std::vector<Job>> Engine::jobs(const JobFilter& /*filter*/) { return unable(); }
std::vector<Job> Engine::history(Cluster& /*cluster*/, bool /*only_own*/) { return {}; }
void Engine::read_limits(Cluster& /*cluster*/) {}
Result<Snapshot> Engine::save(Strings& /*warnings*/) {
  return bad_input("only a Slurm, or a snapshot of one, can be saved",
                   "For this machine's hardware, use `hetq discover`.");
}
Status Engine::check(const Submission& /*submission*/, const Request& /*request*/,
                     const Progress& /*progress*/) {
  return unable();
}
Result<int> Engine::submit(const Submission& /*submission*/, const Request& /*request*/,
                           const Progress& /*progress*/) {
  return unable();
}
Status Engine::cancel(const std::vector<JobId>& /*ids*/, std::optional<int> /*signal*/) {
  return unable();
}
Status Engine::update(const JobId& /*id*/, const Strings& /*flags*/, const Progress& /*progress*/) {
  return unable();
}
Status Engine::hold(const std::vector<JobId>& /*ids*/, bool /*held*/) { return unable(); }
Result<std::vector<JobId>> Engine::retry(const std::vector<Job>& /*jobs*/) { return unable(); }
Status Engine::set_service(const ServiceChange& /*change*/) { return unable(); }
Status Engine::reserve(const Reservation& /*reservation*/, const Progress& /*progress*/) {
  return unable();
}
Status Engine::unreserve(const std::string& /*name*/) { return unable(); }
Failure Engine::unable() const { return engine_failure("this target cannot do that", ""); }

Failure may_be_queued(std::string cause) {
  return engine_failure(
      std::move(cause),
      "The job may have been queued all the same: see `hetq jobs` before you submit again.");
}

Failure become_command(const Remote* remote, Strings argv, const Submission& submission) {
  if (remote != nullptr) argv = remote->ssh.attached(argv, real_path("."), submission.has("pty"));
  exec_program(argv, current_environment());
  return os_failure("run " + argv.front());
}

Result<Cluster> with_facts(Cluster cluster, const std::string& site_path, Detail detail) {
  drop_placeholders(cluster);
  cluster.catalogue = builtin_catalogue();
  if (!site_path.empty()) {
    add_site_facts(cluster, HETQ_TRY(parse_site(HETQ_TRY(read_file(site_path)), site_path)));
  }
  identify_hardware(cluster);
  if (detail != Detail::kInventory) open_pools(cluster, WhichPools::kPrepared);
  return cluster;
}

std::string speeds_beside(const std::string& site_path) {
  if (site_path.empty()) return "";
  return (is_folder(site_path) ? site_path : parent_folder(site_path)) + "/speeds.csv";
}

void mark_promised(Cluster& cluster, const std::vector<Job>& jobs) {
  if (jobs.empty()) return;
  const auto index = cluster.node_index();
  for (const Job& job : jobs) {
    if (!job.pending() || job.planned_nodes.empty()) continue;
    for (const std::string& name : expand_hosts(job.planned_nodes).value_or(Strings())) {
      if (const auto node = index.find(name); node != index.end())
        cluster.nodes[node->second].promised = true;
    }
  }
}

void add_past_jobs(std::vector<Job> past, bool earlier_runs, std::vector<Job>& jobs) {
  std::map<std::string, std::optional<Time>> live;
  for (const Job& job : jobs) live[job.raw_id] = job.started;
  std::erase_if(past, [&](const Job& job) {
    const auto known = live.find(job.raw_id);
    const bool earlier_run =
        earlier_runs && known != live.end() && job.ended && job.started != known->second;
    return !job.finished() || (known != live.end() && !earlier_run);
  });
  std::ranges::move(past, std::back_inserter(jobs));
}

bool selects(const JobFilter& filter, const Job& job) {
  const auto names_it = [&](const JobId& id) {
    return id.covers(job.id) || id.text() == job.raw_id;
  };
  return (filter.ids.empty() || std::ranges::any_of(filter.ids, names_it)) &&
         (filter.user.empty() || filter.user == job.user);
}

}  // namespace hetq
