// The JSON that scripts rely on. docs/json.md lists the keys.
#pragma once

#include "app/compose.hpp"
#include "app/fit.hpp"
#include "app/hardware.hpp"
#include "app/inventory.hpp"
#include "app/jobs.hpp"
#include "app/simulate.hpp"
#include "app/study.hpp"
#include "app/toolchain.hpp"
#include "app/usage.hpp"
#include "app/why.hpp"

namespace hetq {

std::string fit_json(const std::vector<FitReport>& reports);
std::string pools_json(const std::vector<PoolView>& views);
std::string study_json(const Study& study);
std::string binary_json(const BinaryReport& report);
std::string build_json(const BuildReport& report);
std::string gpus_json(const std::vector<Survey>& surveys);
std::string catalogue_json(const GpuCatalogue& catalogue);
std::string nodes_json(const std::vector<Survey>& surveys);
std::string discovery_json(const Cluster& found, const Strings& problems);
std::string check_json(const CheckReport& report);
std::string jobs_json(const std::vector<JobList>& clusters);
std::string why_json(const WhyReport& report);
std::string simulation_json(const Simulation& simulation);
std::string usage_json(const std::vector<UsageReport>& reports);
std::string reservations_json(const std::vector<Cluster>& clusters);
std::string ids_json(const std::string& key, const std::vector<JobId>& ids);
std::string cancelled_json(const Cancelled& cancelled);
/// An object whose values are all text.
std::string object_json(const std::vector<std::pair<std::string, std::string>>& fields);

}  // namespace hetq
