// The caps of QOS and associations that bind each job, and how much of each is in use.
#pragma once

#include "schedule/placement.hpp"

namespace hetq {

/// One cap, as it binds a job in one partition.
struct Quota {
  const Cap* cap = nullptr;
  const Partition* partition = nullptr;
  size_t counter = 0;  ///< The jobs that share the cap have the same.
  std::string owner;   ///< "QOS normal", "account physics".
};

/// Finds the quotas of jobs. The policy must outlive them.
class QuotaBook {
 public:
  explicit QuotaBook(const Policy& policy);

  /// Null if there are none. As in Slurm, a partition's QOS overrides a like cap of the job's QOS,
  /// and that one of its association.
  std::shared_ptr<const std::vector<Quota>> quotas_of(
      const std::string& user, const Request& request, std::optional<size_t> association,
      const std::vector<const Partition*>& partitions);

 private:
  const Policy& policy_;
  std::map<std::pair<const Cap*, std::string>, size_t> counters_;
  std::map<std::string, std::shared_ptr<const std::vector<Quota>>> known_;
};

class QuotaUse {
 public:
  explicit QuotaUse(const Cluster& cluster) : cluster_(cluster) {}

  void count(const std::vector<Quota>& quotas, const Allocation& held, int times);
  /// The quota that the job would exceed however it is laid out; else null.
  [[nodiscard]] const Quota* bars(const std::vector<Quota>& quotas, const Ask& ask) const;
  /// The quota that it would exceed with that room; else null.
  [[nodiscard]] const Quota* bars(const std::vector<Quota>& quotas, const Allocation& room) const;

 private:
  [[nodiscard]] int64_t amount(const Cap& cap, const Allocation& held) const;
  [[nodiscard]] bool exceeds(const Quota& quota, int64_t amount) const;

  const Cluster& cluster_;
  std::vector<int64_t> used_;
};

/// The least that the job takes of a cap, in the ask's one partition.
int64_t least_amount(const Cap& cap, const Ask& ask);

}  // namespace hetq
