// Jobs as the one-machine engine keeps them.
//
// These are stored, and read by keepers of earlier versions. So a member or an enumerator may only
// be added at the end, both here and in its list in protocol.cpp.
#pragma once

#include <optional>
#include <vector>

#include "model/cluster.hpp"
#include "model/control.hpp"
#include "model/request.hpp"

namespace hetq {

struct Owner {
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::string user;
  std::string group;
};

enum class Mode {
  kBatch,
  kRun,             ///< Its client runs its one step, at the user's terminal.
  kAllocation,      ///< Its client runs a command, which may start steps.
  kBareAllocation,  ///< Nothing runs until a step is started with --jobid.
};

struct ArrayShape {
  int count = 0;  ///< Zero for a job that is not an array.
  int first = 0;
  int last = 0;
  int step = 1;
};

/// How large a job is on an idle machine.
struct Size {
  int nodes = 0;
  int tasks = 0;
  int cpus = 0;
  int gpus = 0;
  Bytes memory;
};

enum class SpecId : int64_t {};

/// What was asked for, as anyone may see it. Changing a job gives it a new one.
struct Spec {
  SpecId id{};
  JobKey family{};
  Owner owner;
  Mode mode = Mode::kBatch;
  Time submitted;
  Strings flags;  ///< For read_request() and read_control().
  std::string directory;
  std::string command;
  ArrayShape array;
  int client = 0;  ///< The process that waits for a job that is not a batch job.
  std::string partitions;
  Duration limit = kForever;
  Size size;
};

/// What it takes to start a batch script. Only its owner and operators may see it.
struct Launch {
  Strings arguments;
  std::string script;
  Strings environment;
  int umask = 022;
  std::vector<int64_t> limits;
};

enum class JobState {
  kPending,
  kRunning,
  kCompleted,
  kFailed,
  kCancelled,
  kTimeout,
  kNodeFail,
  kOutOfMemory,
  kRequeued,
};

enum class HeldBy { kNobody, kUser, kOperator };

struct GrantedGpu {
  int number = 0;
  std::string vendor;
  std::string selector;
  std::string model;
  std::string type;
  std::string target;
};

struct NodeGrant {
  std::string name;
  std::string arch;
  int tasks = 0;
  int cpus = 0;
  Bytes memory;
  std::vector<int> cpu_ids;
  std::vector<GrantedGpu> gpus;
  Bytes vram;  ///< Zero unless it shares its GPU.
};

struct StepRecord {
  int id = 0;
  std::string name;
  std::string nodes;
  Size size;
  Time started;
  Time ended;
  JobState state = JobState::kRunning;
  int wait_status = 0;
};

/// How a run has ended, or that it has begun.
struct Outcome {
  JobState state = JobState::kPending;
  int wait_status = 0;
  std::optional<Time> ended;
  std::string reason;
  std::chrono::milliseconds cpu_time{0};
  Bytes most_memory;  ///< Of its largest process.
  std::vector<StepRecord> steps;
};

/// What a job has while it runs.
struct Run {
  std::optional<Time> started;
  std::string partition;
  Duration limit = kForever;
  std::vector<NodeGrant> nodes;
  std::string keeper;
  int keeper_pid = 0;
  std::string boot;
  std::optional<JobState> ending;  ///< The state in which it has been told to end.
};

/// A job, or one task of an array.
struct JobRecord {
  JobKey key{};
  JobKey family{};
  int task = kNoTask;
  SpecId spec{};
  HeldBy held = HeldBy::kNobody;
  int restarts = 0;
  Run run;
  Outcome outcome;
  std::optional<uint32_t> cancelled_by;
  int64_t priority = 0;  ///< Set only in listings.

  [[nodiscard]] bool pending() const { return outcome.state == JobState::kPending; }
  [[nodiscard]] bool running() const { return outcome.state == JobState::kRunning; }
  [[nodiscard]] bool finished() const { return outcome.state > JobState::kRunning; }
};

/// A node, or one of its GPUs, that an operator or an ECC error has taken out or put back.
struct Outage {
  std::string node;
  std::string gpu;  ///< Its selector; empty for the whole node.
  NodeState state = NodeState::kDraining;
  std::string reason;
  std::string user;
  std::optional<Time> since;
};

struct Booked {
  Reservation reservation;
  std::vector<Strings> gpus;  ///< For each of its nodes, the selectors of those that it holds.
};

struct EccCount {
  std::string card;
  int64_t errors = 0;  ///< That have been acted on.
};

/// What operators have decided.
struct Ledger {
  std::vector<Outage> outages;
  std::vector<Booked> reservations;
  std::vector<EccCount> ecc;
};

/// A spec's flags, read.
struct JobOptions {
  Request request;
  Control control;
};
/// An error's place is the name of the option at fault.
Result<JobOptions> read_job_options(const Strings& flags);

/// Slurm's long name.
std::string_view state_name(JobState state);
/// The plain number. As in Slurm, an array's own number goes to its last task.
int64_t raw_id(const Spec& spec, const JobRecord& job);
JobId id_of(const JobRecord& job);
std::string node_list(const Run& run);
/// What the job has or had; before it starts, what it asks for.
Size size_of(const Spec& spec, const JobRecord& job);
/// As both engines report it.
Job job_of(const Spec& spec, const JobOptions& options, const JobRecord& record);

}  // namespace hetq
