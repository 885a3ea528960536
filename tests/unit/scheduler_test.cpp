#include <fmt/format.h>

#include "rig.hpp"
#include "schedule/steps.hpp"

namespace hetq {
namespace {

using namespace std::chrono_literals;

constexpr const char* kMachine = R"([[node]]
names = "n"
cpus = 8
memory = "16G"
gpus = [{ model = "H100 SXM", count = 4 }]
)";

std::vector<int> gpus_of(Rig& rig, JobKey key) { return rig.job(key).allocation.shares.at(0).gpus; }

TEST(Backfill, AShortJobPassesAndALongOneDoesNot) {
  Rig rig(kMachine);
  rig.submit("--gpus=3 --time=10", 600s);
  const JobKey head = rig.submit("--gpus=4 --time=10", 600s);
  const JobKey long_one = rig.submit("--gpus=1 --time=11", 60s);
  const JobKey short_one = rig.submit("--gpus=1 --time=9", 540s);
  const JobKey no_gpu = rig.submit("--cpus-per-task=2", 5000s);
  rig.pass();
  EXPECT_EQ(rig.scheduler.why(head), Wait::kResources);
  EXPECT_EQ(rig.scheduler.why(long_one), Wait::kPriority);
  rig.run();
  EXPECT_THAT((std::vector{rig.start_of(short_one), rig.start_of(no_gpu), rig.start_of(head),
                           rig.start_of(long_one)}),
              ElementsAre(0, 0, 600, 1200));
}

TEST(Backfill, AJobWithNoLimitMayEndAtAnyMoment) {
  Rig rig(kMachine);
  rig.submit("--gpus=3", 5s);
  const JobKey head = rig.submit("--gpus=4", 60s);
  const JobKey later = rig.submit("--gpus=1 --time=60", 3600s);
  rig.run();
  EXPECT_EQ(rig.start_of(head), 5);
  EXPECT_EQ(rig.start_of(later), 65);
}

TEST(Backfill, APlanBehindAnEndlessPlanHoldsNothingNow) {
  Rig rig(kMachine);
  rig.submit("--gpus=3 --time=10", 600s);
  rig.submit("--gpus=4", 60s);
  rig.submit("--gpus=1 --time=20", 60s);
  const JobKey brief = rig.submit("--gpus=1 --time=5", 60s);
  EXPECT_THAT(rig.pass(), Contains(brief));
}

TEST(Backfill, NeverDelaysTheFirstWaitingJob) {
  for_all([]() -> std::string {
    std::vector<std::pair<std::string, Duration>> jobs;
    for (int i = Draw::number(3, 14); i > 0; --i) {
      const int length = Draw::number(1, 30);
      jobs.emplace_back(
          fmt::format("--gpus={} --cpus-per-task={} --mem={}G --time={}", Draw::number(0, 4),
                      Draw::number(1, 8), Draw::number(1, 16), length),
          length * 60s);
    }
    Rig crowded(kMachine);
    for (const auto& [flags, length] : jobs) crowded.submit(flags, length);
    crowded.run();
    Rig alone(kMachine);
    for (const auto& [flags, length] : jobs) {
      const JobKey key = alone.submit(flags, length);
      if (!alone.pass().empty()) continue;
      alone.run();
      if (crowded.start_of(key) == alone.start_of(key)) break;
      return fmt::format("job {} starts at {}, but at {} with none behind it", number_of(key),
                         crowded.start_of(key), alone.start_of(key));
    }
    return "";
  });
}

TEST(Priority, ALightUserGoesFirstUntilTheHeavyOneHasWaitedADay) {
  Rig rig(kMachine);
  rig.submit("--gpus=4", 240h, "heavy");
  rig.run(239 * 3600);
  const JobKey heavy = rig.submit("--gpus=4", 1h, "heavy");
  std::vector<JobKey> light;
  for (int i = 0; i < 48; ++i) light.push_back(rig.submit("--gpus=4", 1h, "light"));
  rig.run();
  EXPECT_EQ(rig.start_of(light.front()), 240 * 3600);
  EXPECT_THAT(rig.start_of(heavy) / 3600 - 239, testing::AllOf(testing::Gt(12), testing::Le(25)));
}

TEST(Priority, EqualUsersTakeTurnsAndNiceGivesWay) {
  Rig rig(kMachine);
  const JobKey nice = rig.submit("--gpus=4 --nice=100", 1s, "ada");
  const JobKey first = rig.submit("--gpus=4 --array=1-3", 1s, "ada");
  const JobKey second = rig.submit("--gpus=4 --array=1-3", 1s, "bo");
  rig.run();
  EXPECT_THAT((std::vector{rig.start_of(first), rig.start_of(second), rig.start_of(nice)}),
              ElementsAre(0, 1, 6));
}

TEST(Packing, TheFullestNodeThatFitsIsTakenAndCpuJobsAvoidGpuNodes) {
  Rig rig(R"([[node]]
names = "g[1-2]"
cpus = 8
memory = "16G"
gpus = [{ model = "H100 SXM", count = 4 }]
[[node]]
names = "c"
cpus = 8
memory = "16G")");
  rig.submit("--gpus=2 --nodelist=g2", 60s);
  const JobKey small = rig.submit("--gpus=1", 60s);
  const JobKey whole = rig.submit("--gpus=4 --nodes=1", 60s);
  const JobKey cpu = rig.submit("--cpus-per-task=1", 60s);
  rig.pass();
  const auto node = [&](JobKey key) {
    return rig.cluster.nodes[rig.job(key).allocation.shares.at(0).node].name;
  };
  EXPECT_THAT((Strings{node(small), node(whole), node(cpu)}), ElementsAre("g2", "g1", "c"));
}

/// GPUs 0 and 2 are linked, and near CPUs 0 to 3; so are 1 and 3, near the others.
NodeLayout crossed_pairs() {
  return {{0, 1, 2, 3, 4, 5, 6, 7},
          {0b0100, 0b1000, 0b0001, 0b0010},
          {{0, 1, 2, 3}, {4, 5, 6, 7}, {0, 1, 2, 3}, {4, 5, 6, 7}}};
}

TEST(Topology, LinkedGpusStayTogetherWithTheirCpus) {
  Rig rig(kMachine, {crossed_pairs()});
  const JobKey one = rig.submit("--gpus=1", 60s);
  const JobKey another = rig.submit("--gpus=1", 60s);
  const JobKey pair = rig.submit("--gpus=2 --cpus-per-task=3", 60s);
  rig.pass();
  EXPECT_THAT(gpus_of(rig, one), ElementsAre(0));
  EXPECT_THAT(gpus_of(rig, another), ElementsAre(2));
  EXPECT_THAT(gpus_of(rig, pair), ElementsAre(1, 3));
  EXPECT_THAT(rig.job(pair).allocation.shares[0].cpu_ids, ElementsAre(4, 5, 6));
}

TEST(Topology, AJobThatNeedsALinkWaitsForOne) {
  Rig rig(kMachine, {crossed_pairs()});
  rig.scheduler.set_service(0, {false, {2}});
  rig.submit("--gpus=1", 10s);
  rig.submit("--gpus=1", 60s);
  const JobKey linked = rig.submit("--gpus=2 --constraint=nvlink", 60s);
  rig.run();
  EXPECT_EQ(rig.start_of(linked), 60);
  EXPECT_THAT(gpus_of(rig, linked), ElementsAre(1, 3));
}

TEST(Sharing, SmallJobsFillOneCardAndNeverJoinAWholeOne) {
  Rig rig(kMachine);
  const JobKey whole = rig.submit("--gpus=1", 60s);
  const JobKey parts = rig.submit("--share-gpu=30G --array=1-3", 60s);
  rig.pass();
  EXPECT_THAT((std::vector{gpus_of(rig, whole)[0], gpus_of(rig, parts)[0],
                           gpus_of(rig, parts + 1)[0], gpus_of(rig, parts + 2)[0]}),
              ElementsAre(0, 1, 1, 2));
}

TEST(Gates, EachKindOfDependency) {
  Rig rig(kMachine);
  const JobKey good = rig.submit("--array=1-2%1", 10s);
  const JobKey bad = rig.submit("--job-name=x", 30s, "ada", false);
  const auto after = [&](const std::string& text) {
    return rig.submit("--dependency=" + text, 1s);
  };
  const std::vector keys = {after("afterok:1"),
                            after("afterok:1_1"),
                            after("after:1+1"),
                            after("afterany:3"),
                            after("afternotok:3"),
                            after("afterok:3?afterok:1"),
                            after("singleton --job-name=x"),
                            after("afterok:1:3"),
                            after("afternotok:1"),
                            rig.submit("--dependency=aftercorr:1 --array=1-2", 1s)};
  rig.run();
  std::vector<int64_t> starts;
  for (const JobKey key : keys) starts.push_back(rig.start_of(key));
  EXPECT_THAT(starts, ElementsAre(20, 10, 70, 30, 30, 20, 30, -1, -1, 10));
  EXPECT_EQ(rig.start_of(keys.back() + 1), 20);
  EXPECT_EQ(rig.start_of(good + 1), 10);
  EXPECT_EQ(rig.scheduler.why(keys[7]), Wait::kDoomed);
  rig.job(bad) = {rig.job(bad).entry, 1s};
  rig.active.insert(bad);
  rig.scheduler.enqueue(bad, rig.job(bad).entry, rig.now);
  rig.run();
  EXPECT_EQ(rig.start_of(keys[7]), 72) << "running the failed job again frees what depends on it";
}

TEST(Reservations, OthersKeepClearAndItsOwnJobsStayInside) {
  Rig rig(kMachine);
  rig.scheduler.set_bookings(
      {{"class", Time(600s), Time(1200s), {{0, 0, 4, Bytes::gib(8), {0, 1}}}}});
  const JobKey inside = rig.submit("--gpus=2 --reservation=class", 9999s);
  const JobKey too_long = rig.submit("--gpus=3 --time=11", 60s);
  const JobKey in_time = rig.submit("--gpus=4 --time=10", 60s);
  const JobKey beside = rig.submit("--gpus=2 --time=15 --cpus-per-task=4", 900s);
  rig.run();
  EXPECT_THAT((std::vector{rig.start_of(in_time), rig.start_of(beside), rig.start_of(inside),
                           rig.start_of(too_long)}),
              ElementsAre(0, 60, 600, 1200));
  EXPECT_EQ(rig.job(inside).allocation.limit, 600s);
  EXPECT_THAT(gpus_of(rig, beside), ElementsAre(2, 3));
}

TEST(Limits, AUsersLaterJobsCannotKeepTheirOwnFirstOut) {
  Rig rig(std::string(kMachine) + "[[limit]]\ngpus = 2\n[[limit]]\nusers = ['bo']\ngpus = 4");
  rig.submit("--gpus=1", 60s);
  const JobKey big = rig.submit("--gpus=2", 60s);
  const JobKey small = rig.submit("--gpus=1", 600s);
  const JobKey other = rig.submit("--gpus=3", 10s, "bo");
  rig.pass();
  EXPECT_EQ(rig.scheduler.why(big), Wait::kUserGpuLimit);
  rig.run();
  EXPECT_THAT((std::vector{rig.start_of(other), rig.start_of(big), rig.start_of(small)}),
              ElementsAre(0, 60, 120));
}

TEST(Steps, ShareTheJobAndWaitForEachOther) {
  StepBook book({{"a", 4, {"h100", "h100"}}, {"b", 2, {"h100"}}});
  const auto open = [&](const std::string& flags, bool exact) {
    return book.open({must(try_request(flags)), exact});
  };
  const Step spread = *must(open("-n5", false));
  EXPECT_THAT((std::vector{spread.nodes[0].tasks, spread.nodes[1].tasks}), ElementsAre(4, 1));
  EXPECT_FALSE(must(open("-n1", true)));
  book.close(spread.id);
  EXPECT_THAT(must(open("-n1 -G1", true))->nodes[0].gpus, ElementsAre(0));
  EXPECT_THAT(must(open("-n1 -G1", true))->nodes[0].gpus, ElementsAre(1));
  EXPECT_EQ(must(open("-n1 -G1", true))->nodes[0].node, 1);
  EXPECT_FALSE(must(open("-n1 -G1", true)));
  EXPECT_THAT(message(open("-n7", false)), HasSubstr("More processors"));
  EXPECT_THAT(message(open("-G4", false)), HasSubstr("gres"));
}

}  // namespace
}  // namespace hetq
