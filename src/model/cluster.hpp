// A cluster as one user sees it at one moment. One machine is a cluster of one node.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/catalogue.hpp"
#include "model/policy.hpp"
#include "model/workload.hpp"

namespace hetq {

/// Keys of slurm.conf for which hetq has no word of its own, with their values.
using SlurmSettings = std::vector<std::pair<std::string, std::string>>;

/// Empty where that key, in any letter case, is not among them.
std::string_view setting_of(const SlurmSettings& settings, std::string_view key);

/// The GPUs of one model on one node.
struct GpuSet {
  std::string type;  ///< The GRES type; empty where the site has none.
  int count = 0;
  std::shared_ptr<const GpuModel> model;  ///< Null only until identify_hardware() has run.
  std::string pool;                       ///< The composable pool that they come from.
  bool stand_in = false;                  ///< Declared in a file; no card is behind them.
  // These three have an entry for each GPU, in gres.conf's spelling, or none.
  Strings device_files;
  Strings cores;
  Strings links;
  std::string driver;  ///< Its version.
  std::string mode;    ///< How an Instinct card is split, such as "cpx".
};

/// Empty means unknown.
struct HostFacts {
  std::string arch;
  std::string cpu;
  std::string uarch;
  std::optional<double> ghz;
  std::optional<int> infiniband_rails;
  std::optional<bool> confidential;
  Strings numa;    ///< The CPUs of each NUMA domain.
  Strings caches;  ///< Such as "L3 256 MiB", for the whole node.
};

/// What identical nodes have in common. They share one object, which is matched once.
struct Hardware {
  int cpus = 0;
  int threads_per_core = 1;
  Bytes memory;
  Strings tags;
  HostFacts host;
  std::string reported_arch;  ///< What slurmd says; used where nothing else gives the host's.
  std::vector<GpuSet> gpus;
  std::map<std::string, int64_t> other_gres;  ///< Keyed by "name" and by "name:type".
  Strings other_gres_text;                    ///< The same, as slurm.conf has it.
  Strings gres_lines;                         ///< For gres.conf, besides those that describe GPUs.
  int sockets = 0;                            ///< Zero where unknown.

  [[nodiscard]] int gpu_count() const;
  /// The set that holds the GPU with that index.
  [[nodiscard]] size_t set_of(int gpu) const;
};

enum class NodeState { kUp, kDraining, kDown, kDead };

/// What jobs hold on one node.
struct Usage {
  int cpus = 0;
  Bytes memory;
  std::vector<int> gpus;  ///< By GpuSet; missing entries are zero.
};

/// One GPU that no job can be given just now.
struct GpuNote {
  size_t set = 0;
  int number = 0;        ///< What `hetq drain` calls it.
  bool drained = false;  ///< Else something outside the queue uses it.
  std::string reason;
};

/// A host of an open pool. Its hardware has one set of GPUs, with the most that it could hold.
struct Pooled {
  size_t pool = 0;
  int attached = 0;
  int home = 0;
};

struct Node {
  std::string name;
  std::shared_ptr<const Hardware> hardware;
  NodeState state = NodeState::kUp;
  std::string reason;  ///< Why it is not up.
  int weight = 1;      ///< Slurm fills the lightest nodes first.
  Usage used;
  std::vector<GpuNote> gpu_notes;  ///< These GPUs count as used.
  bool gpu_use_unknown = false;    ///< It runs jobs, but nothing says which GPUs they hold.
  bool promised = false;           ///< Reserved, powered down or planned for a waiting job.
  bool login = false;
  bool ssh = false;  ///< Users may log in and work there, with no queue.
  Strings accounts;  ///< Those that open SSH access; empty for all.
  std::string notes;
  bool queued = true;  ///< Whether Slurm has it.
  std::string place;   ///< Where a file describes it.
  SlurmSettings settings;
  std::optional<Pooled> pooled;

  /// Those that it holds now, of one set or of all.
  [[nodiscard]] int gpus_in(size_t set) const {
    return pooled ? pooled->attached : hardware->gpus[set].count;
  }
  [[nodiscard]] int gpus_held() const { return pooled ? pooled->attached : hardware->gpu_count(); }
  /// GPUs of one set that no job holds, on a node that is up.
  [[nodiscard]] int free_gpus(size_t set) const;
  /// "idle", "mixed", "allocated", "draining", "down" or "dead".
  [[nodiscard]] std::string_view state_word() const;
};

/// An allow list (empty for everyone) and a deny list.
struct AccessList {
  Strings allowed;
  Strings denied;

  [[nodiscard]] bool admits(std::string_view name) const;
};

/// What a job gets where it does not say.
struct JobDefaults {
  std::optional<Bytes> memory_per_cpu;
  std::optional<Bytes> memory_per_node;
  std::optional<Bytes> memory_per_gpu;
  std::optional<int> cpus_per_gpu;
};

struct Partition {
  std::string name;
  std::string purpose;
  std::vector<size_t> nodes;  ///< Indices into Cluster::nodes, ascending.
  bool is_default = false;
  bool up = true;
  bool by_request_only = false;  ///< Hidden, for root, or for reservations: never added unasked.
  bool preemptible = false;
  bool whole_nodes = false;  ///< Every job gets its nodes to itself.
  int tier = 1;              ///< Jobs of a higher tier come first, whatever their priority.
  int job_factor = 1;        ///< What it adds to a job's priority, beside the other partitions.
  std::string limits_qos;    ///< The QOS whose caps hold for all its jobs.
  std::string billing;       ///< Partitions with equal text charge the same.
  Duration max_time = kForever;
  std::optional<Duration> default_time;
  int min_nodes = 0;
  std::optional<int> max_nodes;
  std::optional<int> max_cpus_per_node;
  std::optional<Bytes> max_memory_per_node;
  std::optional<Bytes> max_memory_per_cpu;
  JobDefaults defaults;
  AccessList accounts;
  AccessList qos;
  AccessList groups;
  std::string place;
  SlurmSettings settings;
};

struct Account {
  std::string name;
  std::string purpose;
  Strings partitions;  ///< Where a user may spend it; empty for everywhere.
  Strings users;       ///< Who holds it on the local engine; empty for everyone.
};

struct User {
  std::string name;
  Strings groups;
  std::vector<Account> accounts;  ///< Empty where the cluster keeps none.
  std::string default_account;
  std::string default_qos;
};

/// GPUs that a fabric can move between hosts.
struct Pool {
  std::string name;
  std::string fabric;
  int gpus = 0;
  Strings hosts;
  std::vector<int> home;  ///< What each of them holds at rest.
  std::optional<int> most_per_host;
  Strings pinned;
  Duration move_time{60};  ///< For each GPU.
  Duration return_after{600};
  std::optional<int> movable;  ///< Set once it is open: its GPUs but those that never move.

  std::string redfish;
  std::string credentials;
  std::string ca_file;
  std::string zone;
  Strings command;
  Strings host_command;
  Duration timeout{300};  ///< For each step.
  std::string place;

  [[nodiscard]] bool driven() const { return !redfish.empty() || !command.empty(); }
};

/// One of the network's, as in topology.conf.
struct Switch {
  std::string name;
  Strings nodes;
  Strings switches;
};

struct Compiler {
  std::string name;
  std::string backend;  ///< "cuda", "hip" or "sycl".
  std::string version;
  std::string arch;  ///< Of the hosts that it builds for; empty for all.
  std::string module;
  std::string path;
  std::string notes;
  std::string place;
};

/// A request that a site's pages recommend.
struct Example {
  std::string purpose;
  std::string request;  ///< Options, as on an #SBATCH line.
  std::string place;
};

/// A number of GPUs that the site has published.
struct Claim {
  std::string needs;  ///< Which GPUs it counts; empty for all.
  int gpus = 0;
  std::string place;
};

/// What becomes of a job that asks for a GPU, and does not say which kind.
enum class Unconstrained { kAllow, kWarn, kReject };

struct Reservation {
  std::string name;
  Strings nodes;
  int gpus = 0;  ///< On each of the nodes; zero where they are held whole.
  Time start;
  Time end;
  Strings users;
  Strings accounts;
};

/// Fails unless it has a plain name, someone to use it, and time still to come.
Status check_reservation(const Reservation& reservation, Time now);

/// Takes nodes, or some GPUs on each, out of service or back into it.
struct ServiceChange {
  Strings nodes;  ///< May be empty on one machine.
  Strings gpus;   ///< Numbers or UUIDs.
  NodeState state = NodeState::kDraining;
  std::string reason;
};

/// The most that each of some users may have at once on the local engine.
struct UserLimit {
  Strings users;  ///< Empty for those whom no other limit names.
  std::optional<int> gpus;
  std::optional<int> cpus;
  std::optional<int> running;
  std::optional<int> queued;
};

/// Each tag, sorted, with the number of classes of hardware that have it.
using TagCounts = std::vector<std::pair<std::string, size_t>>;

struct Cluster {
  std::string name;
  std::string help;  ///< Whom to ask.
  std::shared_ptr<const GpuCatalogue> catalogue;
  std::vector<Node> nodes;
  std::vector<Partition> partitions;
  std::vector<Account> accounts;
  std::vector<Pool> pools;
  Strings prepared_pools;  ///< Those for which Slurm has placeholders.
  std::vector<Reservation> reservations;
  std::vector<UserLimit> limits;
  Policy policy;
  std::string title;
  std::vector<Switch> switches;
  std::vector<Compiler> compilers;
  std::vector<Workload> workloads;  ///< The site's own profiles.
  std::vector<Example> examples;
  std::vector<Claim> claims;
  Unconstrained unconstrained = Unconstrained::kAllow;
  /// Whether its GPU nodes carry the tags that hetq derives. Unset, only generated files do.
  std::optional<bool> gpu_tags;
  bool weights_stated = false;
  bool partial =
      false;          ///< The site file leaves some of Slurm's nodes or partitions out on purpose.
  Strings operators;  ///< Users, and groups after an @, who may change anything locally.
  std::optional<Duration> default_time;  ///< For partitions that state none.
  Duration grace{10};                    ///< From SIGTERM to SIGKILL, locally.
  bool partitions_implied = false;       ///< The site file defines none.
  Strings warnings;          ///< What could not be read, such as a GPU driver that fails.
  std::optional<User> user;  ///< Unset where the target does not say who asks.
  bool every_partition_must_fit = false;  ///< EnforcePartLimits=ALL.

  bool memory_is_counted = true;  ///< Whether jobs on one node divide its memory.
  /// Whether Slurm places a job without needs: it may then get two GPU models, and is refused for a
  /// --prefer that could never be met.
  bool slurm_places = true;
  std::optional<Time> now;  ///< Unset for a description with no live state.
  /// Saves counting them again, for a cluster that is matched often and never changes.
  std::shared_ptr<const TagCounts> counted_tags;

  [[nodiscard]] const Partition* find_partition(std::string_view wanted) const;
  [[nodiscard]] const Partition* default_partition() const;
  [[nodiscard]] const UserLimit& limit_for(std::string_view person) const;
  /// That user, with the accounts that the site gives them. The first is the default.
  [[nodiscard]] User user_named(const std::string& person) const;
  /// Each distinct Hardware, in order of first use.
  [[nodiscard]] std::vector<const Hardware*> hardware_classes() const;
  /// Likewise, each GPU model.
  [[nodiscard]] std::vector<const GpuModel*> gpu_models() const;
  [[nodiscard]] std::shared_ptr<const TagCounts> tag_counts() const;
  /// Every tag of every node, sorted.
  [[nodiscard]] Strings tags() const;
  /// Node indices by name. The keys point into `nodes`.
  [[nodiscard]] std::map<std::string_view, size_t> node_index() const;
  [[nodiscard]] Strings node_names(const std::vector<size_t>& indices) const;
  /// For each node, the partitions that hold it.
  [[nodiscard]] std::vector<std::vector<const Partition*>> partitions_by_node() const;
};

/// Changes each class of hardware once, for all the nodes that share it.
void change_hardware(Cluster& cluster, const std::function<void(Hardware&)>& change);

}  // namespace hetq
