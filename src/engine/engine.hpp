// The one interface to whatever holds a cluster's state and runs its jobs.
#pragma once

#include <functional>
#include <vector>

#include "model/cluster.hpp"
#include "model/job.hpp"
#include "slurmtext/snapshot_text.hpp"
#include "slurmtext/submission.hpp"
#include "sys/ssh.hpp"

namespace hetq {

enum class Detail {
  kHardware,   ///< Nodes, partitions and what jobs hold.
  kAccess,     ///< Also who the user is, and reservations.
  kInventory,  ///< Every setting of nodes and partitions, and which accounts exist.
};

struct JobFilter {
  std::vector<JobId> ids;  ///< If given, these jobs, however long ago they ended.
  std::string user;        ///< Empty for everyone.
  /// Also the jobs that have ended since then, not only those that have just ended.
  std::optional<Time> since;
  bool earlier_runs = false;  ///< A job that was requeued appears once for each run.
  bool live = false;          ///< Only what the scheduler itself still knows, for a forecast.
};

/// How an engine reports while it submits.
struct Progress {
  std::function<void(const JobId&, std::string_view cluster)> accepted;
  std::function<void(std::string_view)> say;  ///< A line for standard error.
};

/// A host that is reached by ssh, and who the user is there.
struct Remote {
  Ssh ssh;
  std::string user;
  Strings groups;
  std::string arch;
};

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Whether jobs reach it as sbatch and srun commands, so that needs must be compiled.
  [[nodiscard]] virtual bool speaks_slurm() const { return true; }
  /// False for a description or a snapshot.
  [[nodiscard]] virtual bool runs_jobs() const { return true; }
  /// The host on which its commands run and its jobs' files are; null for this one.
  [[nodiscard]] virtual const Remote* remote() const { return nullptr; }
  /// Who asks, by their name there.
  [[nodiscard]] virtual std::string user() const;
  /// The moment that its state describes.
  [[nodiscard]] virtual Time now() const;

  /// The hardware is identified.
  virtual Result<Cluster> cluster(Detail detail);
  /// With any task of an array come all the others.
  virtual Result<std::vector<Job>> jobs(const JobFilter& filter);
  /// Jobs that have ended, for forecasts to learn from: as many as are known, perhaps none. What
  /// cannot be read is among the cluster's warnings.
  virtual std::vector<Job> history(Cluster& cluster, bool only_own);
  /// Adds the caps, shares and usage that accounting keeps to the cluster's policy, as far as they
  /// can be read.
  virtual void read_limits(Cluster& cluster);
  /// Where its table of speeds would be; empty for nowhere.
  [[nodiscard]] virtual std::string speeds_path() const { return ""; }
  /// The site file that adds facts to it; empty for none.
  [[nodiscard]] virtual std::string site_path() const { return ""; }
  /// Where its gres.conf and topology.conf would be; empty where they cannot be read.
  [[nodiscard]] virtual std::string conf_folder() const { return ""; }
  /// What Slurm's commands show of it.
  virtual Result<Snapshot> save(Strings& warnings);

  /// Fails if the engine would refuse the job. It runs nothing. An engine that speaks Slurm is
  /// given `request` in plain Slurm terms, and any other as written.
  virtual Status check(const Submission& submission, const Request& request,
                       const Progress& progress);
  /// Queues a batch job, or runs an interactive one. Returns the job's exit status where the user
  /// waits for it, else zero.
  virtual Result<int> submit(const Submission& submission, const Request& request,
                             const Progress& progress);
  /// Ends the jobs or, given a signal's number, sends them that.
  virtual Status cancel(const std::vector<JobId>& ids, std::optional<int> signal);
  /// `flags` are sbatch's, as "--name=value", with --begin in seconds since 1970, and --throttle.
  virtual Status update(const JobId& id, const Strings& flags, const Progress& progress);
  virtual Status hold(const std::vector<JobId>& ids, bool held);
  /// Runs jobs that have ended again, and returns the ids under which it will.
  virtual Result<std::vector<JobId>> retry(const std::vector<Job>& jobs);

  virtual Status set_service(const ServiceChange& change);
  virtual Status reserve(const Reservation& reservation, const Progress& progress);
  virtual Status unreserve(const std::string& name);

 protected:
  /// What each call that an engine does not have answers.
  [[nodiscard]] virtual Failure unable() const;
};

/// sbatch itself retries for two minutes while the controller's queue is full.
inline constexpr Duration kSubmitTimeout{180};

/// For a submission whose reply did not come. It is never sent again.
Failure may_be_queued(std::string cause);

/// Replaces this process by the command of an interactive job, here or on `remote`.
Failure become_command(const Remote* remote, Strings argv, const Submission& submission);

/// Lays the site file at `site_path`, if there is one, over the cluster and identifies its
/// hardware. But for an inventory, it opens the pools that Slurm is set up for.
Result<Cluster> with_facts(Cluster cluster, const std::string& site_path, Detail detail);

/// The table of speeds that goes with a site file; empty if there is no site file.
std::string speeds_beside(const std::string& site_path);

/// Marks the nodes on which waiting jobs are planned to start.
void mark_promised(Cluster& cluster, const std::vector<Job>& jobs);

/// Accounting lags, so it is trusted only for jobs that have ended and left the queue.
void add_past_jobs(std::vector<Job> past, bool earlier_runs, std::vector<Job>& jobs);

/// Whether the filter's ids and user admit the job.
bool selects(const JobFilter& filter, const Job& job);

}  // namespace hetq
