// The scheduler under Slurm's policy, seen through replays of small traces.
#include <fmt/format.h>

#include "forecast/casting.hpp"
#include "slurmtext/policy_text.hpp"
#include "slurmtext/trace.hpp"
#include "support.hpp"

namespace hetq {
namespace {

constexpr Time kOrigin{Duration(1'800'000'000)};
constexpr const char* kTwoNodes =
    "NodeName=n[1-2] CPUs=16 RealMemory=64000 Gres=gpu:a100:4\n"
    "PartitionName=p Nodes=ALL Default=YES\n";

struct Row {
  int submit = 0;
  int seconds = 100;
  int minutes = 10;
  int gpus = 1;
  std::string user = "ada";
  std::string partition = "p";
  int nodes = 1;
};

struct Played {
  int64_t start = -1;
  int64_t end = -1;
  Allocation room;
};

std::vector<Played> play(const Cluster& cluster, const std::vector<Row>& rows,
                         const std::vector<Booking>& bookings = {}) {
  std::string text = "Submit|ElapsedRaw|Timelimit|ReqTRES|User|Account|Partition|QOS\n";
  for (const Row& row : rows) {
    text += fmt::format("{}|{}|{}|gres/gpu={},node={}|{}|{}|{}|normal\n",
                        kOrigin.time_since_epoch().count() + row.submit, row.seconds, row.minutes,
                        row.gpus * row.nodes, row.nodes, row.user, row.user, row.partition);
  }
  const std::vector<Job> jobs = must(read_trace(text, "trace")).jobs;
  Casting casting(cluster, {jobs}, kOrigin);
  casting.stage().bookings = bookings;
  std::vector<Played> played(jobs.size());
  VirtualRun clock(casting.stage(), kOrigin, {}, [&](JobKey key, const Allocation& room) {
    const auto index = static_cast<size_t>(number_of(key) - 1);
    const int64_t start = (clock.now() - kOrigin).count();
    played[index] = {start, start + rows[index].seconds, room};
    return Duration(rows[index].seconds);
  });
  for (size_t i = 0; i < jobs.size(); ++i) {
    while (clock.step(*jobs[i].submitted)) {
    }
    const JobKey key{static_cast<int64_t>(i) + 1};
    clock.submit(
        key,
        {std::make_shared<const Terms>(casting.terms_of(jobs[i], key, casting.demand_of(jobs[i])))},
        *jobs[i].submitted);
  }
  while (clock.step()) {
  }
  return played;
}

std::vector<int64_t> starts(const Cluster& cluster, const std::vector<Row>& rows) {
  std::vector<int64_t> times;
  for (const Played& job : play(cluster, rows)) times.push_back(job.start);
  return times;
}

TEST(SlurmOrder, BehindABlockedJobOnlyBackfillStartsAnyAndOnlyAtItsInterval) {
  const std::vector<Row> rows = {{0, 300, 10, 4}, {0, 400, 20, 3}, {5, 100, 10, 4}, {10, 50, 1, 1}};
  EXPECT_THAT(starts(from_conf(kTwoNodes), rows), ElementsAre(0, 0, 300, 30));
  EXPECT_THAT(
      starts(from_conf(std::string("SchedulerParameters=bf_interval=20\n") + kTwoNodes), rows),
      ElementsAre(0, 0, 300, 20));
  EXPECT_THAT(starts(from_conf(std::string("SchedulerType=sched/builtin\n") + kTwoNodes), rows),
              ElementsAre(0, 0, 300, 300));
  EXPECT_THAT(
      starts(from_conf(std::string("SchedulerParameters=bf_max_job_test=1\n") + kTwoNodes), rows),
      ElementsAre(0, 0, 300, 300));
}

TEST(SlurmOrder, APlanKeepsAWholeNodeUnlessItIsBeyondTheWindow) {
  const std::string node =
      "NodeName=n1 CPUs=16 RealMemory=64000 Gres=gpu:a100:4\nPartitionName=p Nodes=ALL "
      "Default=YES\n";
  // The second job will take two GPUs, and the third could run beside both.
  const std::vector<Row> rows = {{0, 600, 10, 3}, {5, 100, 10, 2}, {10, 2000, 60, 1}};
  EXPECT_THAT(starts(from_conf(node), rows), ElementsAre(0, 600, 600));
  EXPECT_THAT(starts(from_conf("SchedulerParameters=bf_window=2\n" + node), rows),
              ElementsAre(0, 600, 30));
}

TEST(SlurmOrder, TheLightestNodesAreFilledFirst) {
  const Cluster cluster = from_conf(
      "NodeName=heavy CPUs=16 RealMemory=64000 Gres=gpu:k80:1 Weight=9\n"
      "NodeName=light CPUs=16 RealMemory=64000 Gres=gpu:v100:2 Weight=2\nPartitionName=p Nodes=ALL "
      "Default=YES\n");
  std::vector<size_t> nodes;
  for (const Played& job : play(cluster, {{}, {}, {}})) nodes.push_back(job.room.shares.at(0).node);
  EXPECT_THAT(nodes, ElementsAre(1, 1, 0));
}

TEST(SlurmOrder, AHigherTierComesFirst) {
  const Cluster cluster =
      from_conf(std::string(kTwoNodes) + "PartitionName=vip Nodes=ALL PriorityTier=5\n");
  EXPECT_THAT(starts(cluster, {{0, 100, 10, 4, "ada", "p", 2},
                               {1, 100, 10, 4, "ada", "p", 2},
                               {2, 100, 10, 4, "ada", "vip", 2}}),
              ElementsAre(0, 200, 100));
}

TEST(SlurmOrder, FairShareLetsALightUserOvertake) {
  const std::vector<Row> rows = {{0, 1000, 60, 4, "ada", "p", 2},
                                 {1, 100, 10, 4, "ada", "p", 2},
                                 {2, 100, 10, 4, "bo", "p", 2}};
  EXPECT_THAT(starts(from_conf(kTwoNodes), rows), ElementsAre(0, 1000, 1100));
  const std::string multifactor =
      "PriorityType=priority/multifactor\nPriorityWeightAge=100\nPriorityWeightFairShare=10000\n";
  EXPECT_THAT(starts(from_conf(multifactor + kTwoNodes), rows), ElementsAre(0, 1100, 1000));
}

TEST(SlurmOrder, ACapHoldsItsOwnersJobsAndNobodyElses) {
  Cluster cluster = from_conf(std::string("AccountingStorageEnforce=limits\n") + kTwoNodes);
  read_qos_table("Name|MaxTRESPU|MaxWall\nnormal|gres/gpu=2|01:00:00\n", cluster.policy);
  read_association_table("Account|User|Par Name|GrpJobs\nroot|||\nbo||root|1\nbo|bo||\n",
                         cluster.policy);
  EXPECT_THAT(starts(cluster, {{0, 100, 10, 2},
                               {0},
                               {0, 50, 10, 1, "bo"},
                               {0, 50, 10, 1, "bo"},
                               {0, 10, 10, 3, "cy"},
                               {0, 10, 61, 1, "cy"}}),
              ElementsAre(0, 100, 0, 50, -1, -1));
}

TEST(SlurmOrder, AJobDoesNotReachIntoAReservation) {
  const Cluster cluster = from_conf(kTwoNodes);
  const Booking all{
      "upkeep", kOrigin + Duration(300), kOrigin + Duration(900), {{0, 0, 16}, {1, 0, 16}}};
  const auto played = play(cluster, {{0, 100, 10}, {0, 100, 4}}, {all});
  EXPECT_EQ(played[0].start, 900);
  EXPECT_EQ(played[1].start, 30) << "in the first backfill pass";
}

TEST(SlurmOrder, EveryJobRunsAndNoGpuIsGivenTwice) {
  const Cluster cluster = from_conf(
      "PriorityType=priority/multifactor\nPriorityWeightFairShare=1000\nPriorityWeightJobSize=500\n"
      "NodeName=n[1-2] CPUs=4 RealMemory=64000 Gres=gpu:a100:4\nNodeName=m1 CPUs=3 "
      "RealMemory=64000 Gres=gpu:v100:2,gpu:t4:2 Weight=2\n"
      "PartitionName=p Nodes=ALL Default=YES\nPartitionName=q Nodes=n2,m1 PriorityTier=2\n");
  for_all([&]() -> std::string {
    std::vector<Row> rows;
    for (int time = 0, left = Draw::number(1, 30); left > 0; --left, time += Draw::number(0, 40)) {
      const int limit = Draw::number(1, 20);
      rows.push_back({time, Draw::number(1, 60 * limit), limit, Draw::number(1, 4),
                      Draw::one_of({"ada", "bo"}), Draw::one_of({"p", "q", "p,q"}),
                      Draw::number(1, 2)});
    }
    const std::vector<Played> played = play(cluster, rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (played[i].start < rows[i].submit || played[i].room.gpus() != rows[i].gpus * rows[i].nodes)
        return fmt::format("job {} did not get what it asked for", i);
      std::set<std::pair<size_t, int>> taken;
      std::map<size_t, int> cpus;
      for (const Played& other : played) {
        if (other.start > played[i].start || other.end <= played[i].start) continue;
        for (const Share& share : other.room.shares) {
          const auto is_new = [&](int gpu) { return taken.emplace(share.node, gpu).second; };
          cpus[share.node] += share.cpus;
          if (!std::ranges::all_of(share.gpus, is_new) ||
              cpus[share.node] > cluster.nodes[share.node].hardware->cpus)
            return fmt::format("a node is over-allocated when job {} starts", i);
        }
      }
    }
    return "";
  });
}

}  // namespace
}  // namespace hetq
