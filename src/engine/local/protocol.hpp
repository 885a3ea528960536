// What a client and the daemon say to each other: one call and one reply on each connection.
#pragma once

#include "engine/local/inventory.hpp"
#include "engine/local/orders.hpp"

namespace hetq {

inline constexpr int kProtocolVersion = 2;
inline constexpr size_t kMaxCallBytes = size_t{8} << 20;

enum class Operation {
  kStop,  ///< Any version may ask it of any other.
  kDescribe,
  kSubmit,
  kList,
  kChange,
  kAwaitStart,
  kAwaitEnd,  ///< For an array, the reply has its worst task.
  kReadLaunch,
  kSetService,
  kReserve,
  kUnreserve,
};

struct NewJob {
  std::string token;  ///< Drawn by the client, so that a repeated call is recognised.
  Mode mode = Mode::kBatch;
  Strings flags;
  std::string array;
  bool hold = false;
  std::string directory;
  std::string command;
  Launch launch;
  bool trial = false;  ///< Only say whether it would be taken.
};

struct Selection {
  std::vector<JobId> ids;     ///< If given, these jobs.
  std::vector<JobKey> keys;   ///< Likewise, from an earlier reply's `more`.
  std::optional<Time> since;  ///< Else those that have not ended, or have since then.
  bool whole_arrays = false;  ///< With every task of their arrays.
  bool earlier_runs = false;  ///< With the runs from before each was requeued.
  int last_ended = 0;         ///< If set, that many of the jobs that have ended, and no others.
};

struct Change {
  enum class Kind { kCancel, kSignal, kHold, kRelease, kRequeue, kRequeueHeld, kUpdate };
  Kind kind = Kind::kCancel;
  std::vector<JobId> ids;
  Signal signal;
  Strings flags;  ///< One with an empty value is taken away.
};

/// Why a change did not apply to a job.
struct Refusal {
  enum class Why { kUnknown, kDenied, kFinished, kNotStarted, kStarted, kNotBatch, kInvalid };
  JobId id;
  Why why = Why::kInvalid;
  Error error;
};

struct Call {
  Operation operation = Operation::kDescribe;
  int version = kProtocolVersion;
  std::optional<uint64_t> site_hash;  ///< Of the site file that the client would have it read.
  std::optional<NewJob> job;
  Selection selection;
  std::optional<Change> change;
  std::optional<ServiceChange> service;
  std::optional<Reservation> reservation;
};

struct NodeStatus {
  Outage service;
  Usage used;
  std::vector<int> busy_gpus;
  std::vector<GpuNote> notes;
  bool contended = false;
  int attached = 0;  ///< For a host of a pool.
};

struct Description {
  Setup setup;
  std::vector<NodeStatus> nodes;
  std::vector<Reservation> reservations;
  std::string user;
};

struct Reply {
  std::optional<Error> error;
  Strings warnings;
  Strings notes;
  std::vector<JobRecord> jobs;
  std::vector<Spec> specs;   ///< Those of `jobs`.
  std::vector<JobKey> more;  ///< Jobs that were selected, but would make the reply too long.
  std::vector<Refusal> refusals;
  std::optional<Description> description;
  std::optional<Launch> launch;
};

/// For the messages here and in orders.hpp, and the records that are stored.
template <typename T>
std::string encode(const T& message);
template <typename T>
Result<T> decode(std::string_view bytes);

}  // namespace hetq
