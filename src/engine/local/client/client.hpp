// Calls the daemon, and starts the user's own where none runs.
#pragma once

#include "engine/engine.hpp"
#include "engine/local/paths.hpp"
#include "engine/local/protocol.hpp"

namespace hetq {

/// Set, to the site's name, in everything that a rehearsal runs.
inline constexpr const char* kRehearsalVariable = "HETQ_REHEARSAL";

/// A spec with its flags read.
struct ReadSpec {
  Spec spec;
  JobOptions options;
  std::shared_ptr<const Request> request;  ///< As admitted, and without its time limit.
};

struct ListedJob {
  std::shared_ptr<const ReadSpec> asked;
  JobRecord record;
  std::vector<int> tasks;  ///< Where it stands for several tasks of an array, those.

  /// With its tasks in brackets, if it has several.
  [[nodiscard]] JobId id() const;
  [[nodiscard]] Job job() const;
};

/// Makes one of each array's tasks that are alike and have never started.
std::vector<ListedJob> fold_arrays(std::vector<ListedJob> jobs);

struct LocalCluster {
  Cluster cluster;
  std::vector<NodeStatus> nodes;  ///< In the same order as the cluster's.
  std::string speeds_path;
};

class Client {
 public:
  /// `site_path` is for a daemon that it starts. With `remote`, calls go to that host's daemon.
  explicit Client(std::string site_path, std::optional<Remote> remote = {});

  [[nodiscard]] const LocalPaths& paths() const { return paths_; }
  [[nodiscard]] const Remote* remote() const { return remote_ ? &*remote_ : nullptr; }

  /// A call that is safe to repeat is repeated if the daemon goes away. A listing comes whole.
  [[nodiscard]] Result<Reply> call(Call call, std::optional<Duration> timeout = {}) const;
  /// By key, and a requeued job's runs in order.
  [[nodiscard]] Result<std::vector<ListedJob>> list(Selection selection) const;
  [[nodiscard]] Result<LocalCluster> describe() const;
  /// Returns whether a daemon was running.
  [[nodiscard]] Result<bool> stop() const;

 private:
  [[nodiscard]] Result<Fd> connect() const;
  [[nodiscard]] Result<Reply> exchange(const Call& call, std::optional<Duration> timeout) const;

  LocalPaths paths_ = LocalPaths::for_this_host();
  std::string site_path_;
  std::optional<Remote> remote_;
};

/// Reads the standard error of a daemon that was started on demand, until it listens or exits.
Status read_start_report(int errors);

/// Answers the call on standard input for a client on another host.
Status relay_call(const Client& client);

}  // namespace hetq
