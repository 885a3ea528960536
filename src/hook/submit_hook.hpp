// What the submit hook decides about a job. It has no I/O and no clock, and its work is bounded.
#pragma once

#include "hook/miniature.hpp"
#include "hook/verdict_memory.hpp"
#include "match/matcher.hpp"

namespace hetq {

class SubmitHook {
 public:
  /// `site` is as published. `host_arch` is for jobs from hosts that it does not describe.
  SubmitHook(const Cluster& site, std::string host_arch, std::string gres_prefix);

  /// It is valid until the next call.
  const HookVerdict& decide(const HookCall& call);

 private:
  struct Trial;
  /// A partition may be closed to the user, or have grown beyond the inventory.
  enum class Standing { kOpen, kClosed, kGrown };

  HookVerdict on_submission(const HookCall& call);
  HookVerdict on_update(const HookCall& call);
  HookVerdict check_plain(const JobDescription& job, Request request, std::string_view partitions);
  Result<HookVerdict> place(const JobDescription& job, const Request& request,
                            std::string_view partitions);
  HookVerdict placed(const JobDescription& job, const Request& request,
                     std::string_view partitions);
  Error why_not(Miniatures& source, Trial& trial) const;
  [[nodiscard]] Standing standing_of(std::string_view name, std::string_view partitions) const;
  Status check_known(std::string_view name, std::string_view partitions) const;
  [[nodiscard]] bool has_needs(const Request& request);
  [[nodiscard]] std::string_view arch_of(std::string_view host) const;

  const std::string help_;
  const std::string host_arch_;
  const std::string gres_prefix_;
  Miniatures stated_;
  Miniatures unlimited_;  ///< With no partition's limits, which a QOS can lift.
  VerdictMemory memory_;
  std::map<std::string, size_t, std::less<>> partition_sizes_;
  std::map<std::string, std::string, std::less<>> other_archs_;  ///< By host.
};

}  // namespace hetq
