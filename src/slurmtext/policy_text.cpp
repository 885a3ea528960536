#include "slurmtext/policy_text.hpp"

#include <array>
#include <map>

#include "slurmtext/table.hpp"

namespace hetq {
namespace {

using Scope = Cap::Scope;
using Resource = Cap::Resource;

constexpr int64_t kLargest = 1'000'000'000;

/// A list such as "bf_interval=60,defer".
Record items_of(std::string_view list) {
  Record items;
  for (const std::string_view item : split(list, ',')) items.fields.push_back(cut(trim(item), '='));
  return items;
}

PriorityWeights read_weights(const Record& config) {
  PriorityWeights weights;
  const std::string type = lower(config.get("PriorityType"));
  if (type.contains("basic")) return weights;
  const auto number = [](std::string_view text) {
    return std::max(0.0, to_number(text).value_or(0));
  };
  const Record by_resource = items_of(config.get("PriorityWeightTRES"));
  weights = {number(config.get("PriorityWeightAge")),
             number(config.get("PriorityWeightFairShare")),
             number(config.get("PriorityWeightJobSize")),
             number(config.get("PriorityWeightPartition")),
             number(config.get("PriorityWeightQOS")),
             number(by_resource.get("CPU")),
             number(by_resource.get("GRES/gpu")),
             same_key(config.get("PriorityFavorSmall"), "yes")};
  for (const auto& [key, length] : {std::pair("PriorityMaxAge", &weights.max_age),
                                    {"PriorityDecayHalfLife", &weights.half_life},
                                    {"PriorityCalcPeriod", &weights.period}}) {
    *length = parse_duration(config.get(key)).value_or(*length);
    if (*length == Duration(0)) *length = kForever;
  }
  return weights;
}

void add_resource_caps(std::string_view list, Scope scope, std::vector<Cap>& caps) {
  for (const auto& [name, value] : items_of(list).fields) {
    const auto count = to_integer(value);
    if (const auto size = parse_memory(value); name == "mem" && size)
      caps.push_back({scope, Resource::kMemoryMib, "", size->in_mib()});
    if (!count || *count < 0) continue;
    if (name == "cpu") caps.push_back({scope, Resource::kCpus, "", *count});
    if (name == "node") caps.push_back({scope, Resource::kNodes, "", *count});
    if (const auto [gres, type] = cut(name, ':'); gres == "gres/gpu")
      caps.push_back({scope, Resource::kGpus, std::string(type), *count});
  }
}

std::vector<Cap> caps_in(const Table& table) {
  struct Columns {
    Scope scope;
    std::string_view jobs;
    std::string_view resources;
  };
  constexpr auto kColumns = std::to_array<Columns>({{Scope::kAll, "GrpJobs", "GrpTRES"},
                                                    {Scope::kEachUser, "MaxJobsPU", "MaxTRESPU"},
                                                    {Scope::kEachUser, "MaxJobs", "-"},
                                                    {Scope::kEachAccount, "MaxJobsPA", "MaxTRESPA"},
                                                    {Scope::kEachJob, "-", "MaxTRES"}});
  std::vector<Cap> caps;
  for (const auto& [scope, jobs, resources] : kColumns) {
    if (const auto most = to_integer(table.cell(table.column(jobs))); most && *most >= 0)
      caps.push_back({scope, Resource::kJobs, "", *most});
    add_resource_caps(table.cell(table.column(resources)), scope, caps);
  }
  if (const auto wall = parse_duration(table.cell(table.column("MaxWall")));
      wall && *wall < kForever)
    caps.push_back({Scope::kEachJob, Resource::kMinutes, "", *wall / std::chrono::minutes(1)});
  return caps;
}

Result<Table> table_with(std::string_view text, std::string_view column) {
  return Table::open(text, "", {&column, 1});
}

}  // namespace

Policy read_policy(const Record& config) {
  Policy policy;
  const Record items = items_of(config.get("SchedulerParameters"));
  const auto number = [&](std::string_view key, int64_t usual, int64_t least) {
    return std::clamp(to_integer(items.get(key)).value_or(usual), least, kLargest);
  };
  const auto read_seconds = [&](std::string_view key, Duration& length, int64_t least) {
    length = Duration(number(key, length.count(), least));
  };
  const auto read_count = [&](std::string_view key, int& count, int64_t least) {
    count = static_cast<int>(number(key, count, least));
  };
  policy.backfill =
      !lower(config.get("SchedulerType")).contains("builtin") && items.get("bf_interval") != "-1";
  read_seconds("batch_sched_delay", policy.submit_delay, 0);
  read_seconds("sched_interval", policy.full_interval, 1);
  read_seconds("bf_interval", policy.backfill_interval, 1);
  read_seconds("bf_resolution", policy.resolution, 1);
  policy.window = std::chrono::minutes(number("bf_window", policy.window.count() / 60, 1));
  read_count("default_queue_depth", policy.main_depth, 1);
  read_count("bf_max_job_test", policy.backfill_depth, 1);
  read_count("bf_max_job_user", policy.depth_per_user, 0);
  read_count("bf_max_job_array_resv", policy.array_plans, 0);
  policy.weights = read_weights(config);
  const std::string enforce = lower(config.get("AccountingStorageEnforce"));
  policy.enforces_limits =
      enforce.contains("limits") || enforce.contains("safe") || enforce.contains("all");
  policy.hides_jobs = lower(config.get("PrivateData")).contains("jobs");
  return policy;
}

Strings qos_command() {
  const std::string caps =
      "GrpJobs,GrpTRES,MaxJobsPU,MaxTRESPU,MaxJobsPA,MaxTRESPA,MaxTRES,MaxWall";
  return {"sacctmgr", "-P", "show", "qos", "format=Name,Priority," + caps};
}

Strings associations_command(const std::string& cluster) {
  return {"sacctmgr",
          "-P",
          "show",
          "association",
          "cluster=" + cluster,
          "format=Account,User,ParentName,Share,GrpJobs,GrpTRES,MaxJobs,MaxTRES,MaxWall"};
}

Strings usage_command() { return {"sshare", "-aP", "--format=Account,User,RawUsage"}; }

void read_qos_table(std::string_view text, Policy& policy) {
  for (auto table = table_with(text, "Name"); table && table->next();) {
    policy.qos.push_back({std::string(table->cell(table->column("Name"))),
                          to_integer(table->cell(table->column("Priority"))).value_or(0),
                          caps_in(*table)});
  }
}

// sacctmgr lists an account before what belongs to it.
void read_association_table(std::string_view text, Policy& policy) {
  std::map<std::string_view, size_t> accounts;
  for (auto table = table_with(text, "Account"); table && table->next();) {
    const auto cell = [&](std::string_view name) { return table->cell(table->column(name)); };
    Association each{std::string(cell("Account")), std::string(cell("User"))};
    const std::string_view above = cell("ParName").empty() ? cell("ParentName") : cell("ParName");
    const auto parent = accounts.find(each.user.empty() ? above : cell("Account"));
    if (parent != accounts.end()) each.parent = parent->second;
    each.shares = std::max(0.0, to_number(cell("Share")).value_or(1));
    each.caps = caps_in(*table);
    if (each.user.empty()) accounts[cell("Account")] = policy.associations.size();
    policy.associations.push_back(std::move(each));
  }
}

void read_usage_table(std::string_view text, Policy& policy) {
  std::map<std::pair<std::string_view, std::string_view>, double> usage;
  for (auto table = table_with(text, "RawUsage"); table && table->next();) {
    const auto cell = [&](std::string_view name) { return table->cell(table->column(name)); };
    usage[{cell("Account"), cell("User")}] += to_number(cell("RawUsage")).value_or(0);
  }
  for (Association& each : policy.associations) {
    if (const auto found = usage.find({each.account, each.user}); found != usage.end())
      each.usage = found->second;
  }
}

}  // namespace hetq
