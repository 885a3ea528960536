#include "site/requests.hpp"

#include "advise/explain.hpp"
#include "match/diagnose.hpp"
#include "model/pools.hpp"
#include "slurmtext/flags.hpp"
#include "slurmtext/request_text.hpp"
#include "slurmtext/script.hpp"

namespace hetq {

Status check_request(const std::string& options, const Cluster& stated) {
  std::optional<Cluster> opened;
  if (!stated.pools.empty()) open_pools(opened.emplace(stated), WhichPools::kDriven);
  const Cluster& site = opened ? *opened : stated;
  if (printable(options) != options) return bad_input("it is not one line of options", "");
  const Script script = HETQ_TRY(parse_script("#!/bin/sh\n#SBATCH " + options + "\n", ""));
  for (const Settings& component : script.components) {
    for (const Setting& setting : component) {
      if (!setting.known) return unknown_option(setting, job_option_rules(SlurmCommand::kSbatch));
    }
    const Query query = HETQ_TRY(make_query(HETQ_TRY(read_request(component, {})), site));
    if (!feasible(query, site))
      return answer_no(conflict_words(find_conflict(query, site), query, site), "");
  }
  return {};
}

Result<int> count_gpus(const std::string& needs, const Cluster& site) {
  const Constraint constraint = HETQ_TRY(parse_constraint(needs, site));
  std::map<const Hardware*, int> by_class;
  for (const Hardware* hardware : site.hardware_classes()) {
    for (const GpuSet& set : hardware->gpus)
      by_class[hardware] += admits(constraint, {hardware, &set}) ? set.count : 0;
  }
  int count = 0;
  for (const Node& node : site.nodes)
    count += node.state == NodeState::kDead ? 0 : by_class[node.hardware.get()];
  return count;
}

}  // namespace hetq
