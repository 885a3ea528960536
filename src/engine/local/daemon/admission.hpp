// Decides whether a job is taken, and on what terms. Nothing that a client says is trusted.
#pragma once

#include "engine/local/daemon/experience.hpp"

namespace hetq {

/// Who calls the daemon.
struct Principal {
  Owner who;
  int pid = 0;
  bool is_operator = false;
};

struct Admitted {
  std::shared_ptr<const Terms> terms;
  Strings warnings;
  Strings notes;
};

/// An error's place is the name of the option at fault, where there is one.
class Admission {
 public:
  Admission(Inventory& inventory, JobTable& table, bool rehearsal);

  /// Completes a new or changed spec: its account, partitions, limit and size.
  Result<Admitted> admit(Spec& spec, const Principal& caller);
  /// For a job that was admitted before. If it no longer fits, it gets no demand and so waits: a
  /// driver that has failed may come back.
  std::shared_ptr<const Terms> terms_of(const Spec& spec);
  /// Saves terms_of() the work for a spec that has just been admitted and stored.
  void remember(SpecId id, std::shared_ptr<const Terms> terms) {
    last_terms_ = {id, std::move(terms)};
  }
  Experience& experience() { return experience_; }

 private:
  /// A demand, and what is said to each job that has it.
  struct Matched {
    Demand demand;
    const Partition* partition = nullptr;
    Size size;
    Strings warnings;
    Strings notes;
  };

  Result<std::shared_ptr<const Matched>> matched(const Request& request, const std::string& user);
  Result<Matched> match_anew(const Request& request);
  Status check_access(const Request& request, const std::string& user) const;
  Status resolve(Dependencies& after, const Spec& spec);

  Cluster& cluster_;
  JobTable& table_;
  const bool rehearsal_;
  const Timeline idle_;
  Experience experience_;
  std::map<std::string, std::weak_ptr<const Matched>> known_;
  size_t sweep_at_ = 0;
  std::shared_ptr<const Matched> latest_;
  std::pair<SpecId, std::shared_ptr<const Terms>> last_terms_;
};

/// Fails if there are more than any job needs.
Status check_flags(const Strings& flags);
/// Replaces the flag of that name, or with an empty value takes it away.
void set_flag(Strings& flags, std::string_view name, std::string_view value);

}  // namespace hetq
