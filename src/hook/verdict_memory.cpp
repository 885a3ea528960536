#include "hook/verdict_memory.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

constexpr size_t kMostBytes = size_t{8} << 20;
constexpr size_t kLongestField = size_t{128} << 10;

void append(std::string& key, std::optional<std::string_view> value) {
  key.append(value.value_or("")).push_back('\0');
  key.push_back(value ? 's' : 'n');
}

std::string step_of(std::optional<int64_t> amount, const std::vector<int64_t>& steps) {
  if (!amount) return "";
  return std::to_string(steps.empty() ? *amount
                                      : std::ranges::lower_bound(steps, *amount) - steps.begin());
}

}  // namespace

VerdictMemory::VerdictMemory(const Cluster& site) : minute_steps_{0}, mib_steps_{0} {
  for (const Hardware* hardware : site.hardware_classes())
    mib_steps_.push_back(hardware->memory.in_mib());
  for (const Partition& partition : site.partitions) {
    minute_steps_.push_back(std::chrono::floor<std::chrono::minutes>(partition.max_time).count());
    mib_steps_.push_back(partition.max_memory_per_node.value_or(Bytes()).in_mib());
  }
  std::ranges::sort(minute_steps_);
  std::ranges::sort(mib_steps_);
  if (std::ranges::any_of(site.partitions,
                          [](auto& each) { return each.max_memory_per_cpu.has_value(); }))
    mib_steps_.clear();
}

const HookVerdict& VerdictMemory::recall(const HookCall& call, std::string_view host_arch,
                                         const std::function<HookVerdict()>& decide) {
  static const HookVerdict too_long{
      false,
      fmt::format("hetq: one of the job's options is over {} KiB long", kLongestField >> 10)};
  const JobDescription& job = call.job;
  JobDescription coarse = job;
  const std::string minutes = step_of(job.number("time_limit"), minute_steps_);
  const std::string mib = step_of(job.number("min_mem_per_node"), mib_steps_);
  coarse.set("time_limit", minutes);
  coarse.set("min_mem_per_node", mib);
  coarse.set("alloc_node", host_arch);
  key_.assign(call.partitions).push_back(call.by_root ? 'r' : 'u');
  for (const JobDescription* each : {&std::as_const(coarse), call.old ? &*call.old : nullptr}) {
    for (size_t i = 0; each != nullptr && i < each->values.size(); ++i) {
      if (each->values[i].value_or("").size() > kLongestField) return too_long;
      append(key_, each->values[i]);
    }
  }
  if (const auto known = verdicts_.find(key_); known != verdicts_.end()) return known->second;
  // A refusal may quote the exact amounts.
  const size_t coarse_size = key_.size();
  append(key_, job.text("time_limit"));
  append(key_, job.text("min_mem_per_node"));
  if (const auto known = verdicts_.find(key_); known != verdicts_.end()) return known->second;
  HookVerdict verdict = decide();
  if (verdict.accepted) key_.resize(coarse_size);
  if (bytes_ > kMostBytes) {
    verdicts_.clear();
    bytes_ = 0;
  }
  bytes_ += key_.size() + verdict.message.size() + 2 * sizeof verdict;
  for (const auto& change : verdict.changes) bytes_ += change.second.size() + sizeof change;
  return verdicts_[key_] = std::move(verdict);
}

}  // namespace hetq
