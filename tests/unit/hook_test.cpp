// The submit hook, given jobs as Slurm's Lua plugin shows them.
#include <fmt/format.h>

#include "hook/submit_hook.hpp"
#include "match/compile.hpp"
#include "match/settle.hpp"
#include "model/hostlist.hpp"
#include "site/published.hpp"
#include "site/site_file.hpp"
#include "support.hpp"

namespace hetq {
namespace {

using LuaJob = std::map<std::string, std::string>;

constexpr const char* kUntaggedSite = R"(version = 1
gpu_tags = false
node = [
  {names = "a[1-40]", cpus = 64, memory = "256G", gpus = [{model = "a100-sxm-80gb", type = "", count = 4}]},
  {names = "b[1-9]", cpus = 16, memory = "64G", gpus = [{model = "t4", type = "", count = 2}]},
  {names = "c[1-5]", cpus = 32, memory = "128G", gpus = [{model = "t4"}, {model = "l40s", count = 2}]},
  {names = "d[1-30]", cpus = 128, memory = "1T", tags = ["big"]}]
partition = [
  {name = "all", nodes = "ALL", default = true, max_time = "600"},
  {name = "short", nodes = "a[1-3],b[1-9]", max_time = "30"}]
)";

JobDescription described(const LuaJob& job) {
  JobDescription description;
  for (const auto& [name, value] : job)
    description.values.at(
        static_cast<size_t>(std::ranges::find(kHookFields, name) - kHookFields.begin())) = value;
  return description;
}

class HookedSite {
 public:
  explicit HookedSite(const Cluster& stated)
      : cluster(as_published(stated)), hook_(cluster, "x86_64", "gres:") {
    for (const Partition& each : cluster.partitions)
      partitions +=
          fmt::format("{}={}{},", each.name, each.nodes.size(), each.is_default ? "*" : "");
  }

  /// The job with the hook's changes, and its message as "said"; only that if it is refused.
  LuaJob decide(LuaJob job, const LuaJob* old = nullptr, bool by_root = false) {
    const HookVerdict verdict = hook_.decide(
        {described(job), old != nullptr ? std::optional(described(*old)) : std::nullopt, partitions,
         by_root});
    for (const auto& [field, value] : verdict.changes) job[std::string(field)] = value;
    if (!verdict.accepted) return {{"refused", verdict.message}};
    job["said"] = verdict.message;
    return job;
  }

  const Cluster cluster;
  std::string partitions;

 private:
  SubmitHook hook_;
};

Cluster untagged() { return must(parse_site(kUntaggedSite, "site.toml")); }

Result<Query> query_for(LuaJob job, const Cluster& cluster) {
  job.erase("said");
  Request request = must(request_in(described(job)));
  request.exclude = must(expand_hosts(job["exc_nodes"]));
  return make_query(request, cluster);
}

TEST(Hook, TurnsNeedsIntoTagsAndKeepsThemInTheAdminComment) {
  HookedSite vacc(example("vacc"));
  LuaJob job = vacc.decide({{"features", "vram>=80G&fp64"},
                            {"tres_per_job", "gres:gpu:2"},
                            {"min_nodes", "4294967294.0"},
                            {"admin_comment", "theirs"}});
  EXPECT_EQ(job["features"], "GPU_MEM:140GB|GPU_MEM:80GB");
  EXPECT_EQ(job["max_nodes"], "1");
  EXPECT_THAT(job["admin_comment"], testing::StartsWith("theirs hetq:constraint=vram>=80G&fp64;"));
  EXPECT_EQ(vacc.decide({{"features", "cuda"}})["tres_per_node"], "gres:gpu:1");
  EXPECT_EQ(vacc.decide({{"features", "cuda"}})["features"], "GPU_ANY")
      << "or the policy would object";
}

TEST(Hook, AppliesThePolicyToUpdatesToo) {
  Cluster site = example("vacc");
  const LuaJob bare = {{"tres_per_node", "gres/gpu:1"}};
  EXPECT_THAT(HookedSite(site).decide(bare)["said"],
              HasSubstr("warning: this job has no constraint"));
  site.unconstrained = Unconstrained::kReject;
  HookedSite strict(site);
  EXPECT_THAT(strict.decide(bare)["refused"], HasSubstr("must say which GPUs"));
  EXPECT_EQ(strict.decide({{"tres_per_node", "gres/gpu:a100:1"}}).count("refused"), 0U);
  const LuaJob queued = {
      {"tres_per_node", "gres/gpu:1"}, {"features", "GPU_ANY"}, {"job_state", "0"}};
  EXPECT_EQ(strict.decide({{"features", ""}}, &queued).count("refused"), 1U);
  EXPECT_EQ(strict.decide({{"time_limit", "5"}}, &bare).count("refused"), 0U);
}

TEST(Hook, AnUpdateKeepsTheNeedsAndTheUsersExclusions) {
  HookedSite site(untagged());
  LuaJob job = site.decide({{"features", "vram>=80G"}, {"exc_nodes", "a1"}, {"partition", "all"}});
  for (const char* unseen : {"said", "exc_nodes"}) job.erase(unseen);
  LuaJob moved = site.decide({{"partition", "short"}}, &job);
  EXPECT_EQ(moved["exc_nodes"], "a1,b[1-9]");
  EXPECT_EQ(moved.count("admin_comment"), 0U) << "Slurm would refuse the user's update";
  EXPECT_THAT(site.decide({{"features", "rt"}}, &job, true)["admin_comment"],
              HasSubstr("constraint=rt"));
}

TEST(Hook, APreferenceNeverOutlivesTheConstraintThatItCarries) {
  HookedSite vacc(example("vacc"));
  LuaJob job = vacc.decide({{"features", "vram>=90G"}, {"prefer", "fp64"}});
  EXPECT_THAT(job["prefer"], HasSubstr(job["features"]));
  for (const char* unseen : {"said", "prefer"}) job.erase(unseen);
  EXPECT_EQ(vacc.decide({{"features", "GPU_SKU:A100"}}, &job)["prefer"], "GPU_SKU:A100");
  EXPECT_THAT(vacc.decide({{"features", "vram<=40G"}}, &job)["prefer"], HasSubstr("40GB"));
}

TEST(Hook, TrustsTheInventoryOnlyWhereSlurmAgreesWithIt) {
  HookedSite site(untagged());
  const LuaJob too_large = {{"min_mem_per_node", "2000000"}};
  EXPECT_THAT(site.decide(too_large)["refused"], HasSubstr("the most memory there is 1024 GiB"));
  const LuaJob brief = {{"features", "vram>=80G"}, {"time_limit", "10"}};
  site.partitions = "all=85*,short=12,new=1";
  EXPECT_EQ(site.decide(too_large).count("refused"), 0U);
  EXPECT_THAT(site.decide({{"features", "vram>=80G"}})["refused"], HasSubstr("inventory lacks"));
  EXPECT_THAT(site.decide({{"features", "cuda"}, {"partition", "new"}})["refused"],
              HasSubstr("inventory lacks"));
  site.partitions = "all=84*";
  EXPECT_EQ(site.decide(brief)["partition"], "all") << "short is closed to the user";
  site.partitions = "short=12";
  EXPECT_EQ(site.decide(brief)["partition"], "short") << "and so may the default be";
  site.partitions = "all=84,short=12,new=1*";
  EXPECT_EQ(site.decide(too_large).count("refused"), 0U) << "Slurm has another default";
}

TEST(Hook, LeavesLimitsAndUnknownNamesToSlurm) {
  HookedSite site(untagged());
  for (const LuaJob& job : std::vector<LuaJob>{{{"time_limit", "9999"}},
                                               {{"partition", "new"}},
                                               {{"req_nodes", "z1"}},
                                               {{"features", "new"}},
                                               {{"tres_per_job", ":::"}},
                                               {{"num_tasks", "90000"}, {"min_cpus", "1"}}})
    EXPECT_EQ(site.decide(job).count("refused"), 0U) << job.begin()->first;
  EXPECT_THAT(site.decide({{"exc_nodes", std::string(200'000, 'a')}})["refused"],
              HasSubstr("128 KiB"));
}

LuaJob draw_job(const Strings& names, const std::string& some_nodes) {
  LuaJob job = {{"features", Draw::one_of(names) + Draw::one_of({"", "", "&" + Draw::one_of(names),
                                                                 "|" + Draw::one_of(names)})}};
  for (const auto& [field, values] : std::map<std::string, Strings>{
           {"tres_per_job",
            {"gres:gpu:1", "gres:gpu:4", "gres:gpu:6", "gres:gpu:24", "gres:gpu:200"}},
           {"num_tasks", {"1", "6", "300"}},
           {"min_mem_per_node", {"1000", "65536", "65537", "600000"}},
           {"time_limit", {"30", "31", "600", "3000"}},
           {"exc_nodes", {some_nodes}},
           {"min_nodes", {"1", "3"}}}) {
    if (Draw::number(0, 2) == 0) job[field] = Draw::one_of(values);
  }
  if (job.contains("min_nodes")) job["max_nodes"] = job["min_nodes"];
  return job;
}

/// What is wrong with the hook's answer, as the matcher sees it on the whole cluster.
std::string fault_in(const LuaJob& job, const LuaJob& answer, const Cluster& cluster) {
  const Result<Query> asked = query_for(job, cluster);
  if (!asked) return "";
  Query untimed = *asked;
  if (!asked->has_needs) untimed.request.time_limit.reset();
  const Match found = match(untimed, cluster);
  const auto compiled = [&](const Settled& settled) {
    return compile(*asked, settled.routes, cluster);
  };
  const bool runs =
      found.feasible() &&
      (!asked->has_needs || settle(*asked, found, cluster, "x86_64").and_then(compiled));
  if (runs == answer.contains("refused"))
    return runs ? "refused: " + answer.at("refused") : "accepted";
  if (!runs || !asked->has_needs) return "";
  const Query given = must(query_for(answer, cluster));
  const Match offered = match(given, cluster);
  if (given.has_needs || !offered.feasible()) return "Slurm cannot run it";
  for (const Route& route : offered.routes) {
    for (const Place place : route.places) {
      if (place.set != Place::kAnySet && !admits(asked->constraint, subject_at(cluster, place)))
        return "it may get " + cluster.nodes[place.node].name;
    }
  }
  return "";
}

TEST(Hook, AsksForAGresTypeThatHasEnough) {
  HookedSite site(untagged());
  LuaJob job = site.decide({{"features", "gpu=t4"}, {"num_tasks", "161"}});
  EXPECT_THAT(job["refused"], HasSubstr("T4 GPUs of several GRES types"));
  job = site.decide({{"features", "gpu=t4"}, {"num_tasks", "160"}});
  EXPECT_EQ(job["tres_per_node"], "gres:gpu:t4:1");
  job = site.decide({{"features", "gpu=t4"}, {"min_nodes", "9"}});
  EXPECT_EQ(job["tres_per_node"], "gres:gpu:1");
  EXPECT_THAT(job["exc_nodes"], HasSubstr("c[1-5]"));
}

TEST(Hook, DecidesAsTheMatcherWouldOnTheWholeCluster) {
  HookedSite vacc(example("vacc"));
  HookedSite plain(untagged());
  const Strings needs = {"vram>=40G", "vram>=90G", "fp64", "rt", "nvlink", "cc<8.0"};
  for_all([&]() -> std::string {
    const bool tagged = Draw::number(0, 1) == 0;
    HookedSite& site = tagged ? vacc : plain;
    Strings names = needs;
    names.insert(names.end(), 3, tagged ? Draw::one_of({"GPU_SKU:H200", "GPU_MEM:40GB"}) : "big");
    const LuaJob job = draw_job(names, tagged ? "h2xnode[01-07],a100node01" : "a[1-39],c1");
    const std::string fault = fault_in(job, site.decide(job), site.cluster);
    return fault.empty() ? "" : fault + " for " + testing::PrintToString(job);
  });
}

}  // namespace
}  // namespace hetq
