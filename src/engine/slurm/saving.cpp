#include "engine/slurm/saving.hpp"

#include <fmt/format.h>

#include "slurmtext/policy_text.hpp"
#include "sys/host.hpp"

namespace hetq {

Result<Snapshot> save_slurm(const SlurmCommands& slurm, Strings& warnings) {
  Snapshot snapshot = {{saved::kNow, iso_time(clock_now()) + "\n"}};
  const auto save = [&](const std::vector<std::pair<const char*, Command>>& parts,
                        bool needed) -> Status {
    std::vector<Command> calls;
    for (const auto& part : parts) calls.push_back(part.second);
    std::vector<CommandOutput> outputs = HETQ_TRY(slurm.run_all(calls));
    for (size_t i = 0; i < parts.size(); ++i) {
      Status answered = check_call(calls[i], outputs[i]);
      if (!answered && needed) return answered;
      if (!answered)
        warnings.push_back(
            fmt::format("{} is left out: {}", parts[i].first, answered.error().cause));
      if (answered) snapshot[parts[i].first] = std::move(outputs[i].out);
    }
    return {};
  };
  const JobQuery query{random_word()};
  HETQ_TRY(save({{saved::kNodes, show_records("node")},
                 {saved::kPartitions, show_records("partition")},
                 {saved::kReservations, show_records("reservation")},
                 {saved::kConfig, show_config()},
                 {saved::kJobs, squeue(query, {"--states=all"})}},
                true));
  snapshot[saved::kJobs] = query.as_scontrol(snapshot[saved::kJobs]);
  const Record config = parse_scontrol_config(snapshot[saved::kConfig], "");
  if (!config.get("AccountingStorageType").contains("slurmdbd")) return snapshot;
  std::vector<std::pair<const char*, Command>> tables = {
      {saved::kQos, slurm_query(qos_command())},
      {saved::kAssociations,
       slurm_query(associations_command(std::string(config.get("ClusterName"))))}};
  if (read_policy(config).weights.fair_share > 0)
    tables.emplace_back(saved::kUsage, slurm_query(usage_command()));
  HETQ_TRY(save(tables, false));
  return snapshot;
}

}  // namespace hetq
