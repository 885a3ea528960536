#include "app/gpu_words.hpp"

#include <fmt/format.h>

#include "app/forecaster.hpp"
#include "model/hostlist.hpp"

namespace hetq {

std::string figure_words(const GpuModel& model, std::optional<double> GpuSpec::* fact,
                         std::string_view unit) {
  const std::string span = model.span(fact);
  return span.empty() ? "?" : span + std::string(unit);
}

std::string where_words(Strings partitions, const Strings& ssh_nodes) {
  if (!ssh_nodes.empty()) partitions.push_back("ssh " + fold_hosts(ssh_nodes));
  return join(partitions, ", ");
}

std::string takes_words(const FitOption& option, const Derivation& derivation, bool with_nodes) {
  Strings parts;
  if (derivation.finds_count) {
    const Bytes each = memory_bill(*derivation.model, option.gpus_taken).total;
    parts.push_back(fmt::format("{} x {}", option.gpus_taken, memory_words(each)));
  }
  if (with_nodes) parts.push_back(counted(static_cast<int64_t>(option.node_count), "node"));
  return join(parts, ", ");
}

std::string gpu_remarks(const GpuSummary& gpu) {
  Strings remarks;
  if (gpu.out_of_service > 0)
    remarks.push_back(fmt::format("{} out of service", gpu.out_of_service));
  if (gpu.dead > 0) remarks.push_back(fmt::format("{} dead", gpu.dead));
  for (const std::string& pool : gpu.pools) remarks.push_back("pool " + pool);
  return join(remarks, ", ");
}

std::string start_words(const FitOption& option, Time now) {
  return option.outlook.start ? range_words(from_now(*option.outlook.start, now))
                              : fmt::format("unknown ({})", option.why_no_start);
}

}  // namespace hetq
