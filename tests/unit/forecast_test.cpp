// Traces, tables of speeds, learned run times, and the twin.
#include <fmt/format.h>

#include "forecast/replay.hpp"
#include "forecast/twin.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/trace.hpp"
#include "support.hpp"

namespace hetq {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Ge;
using testing::Le;

constexpr Time kNow{1'800'000'000s};

const Cluster& mixed() {
  static const Cluster cluster = from_conf(
      "NodeName=v CPUs=8 RealMemory=64000 Gres=gpu:v100:1 Weight=1\n"
      "NodeName=k CPUs=8 RealMemory=64000 Gres=gpu:k80:1 Weight=2\nPartitionName=p Nodes=ALL "
      "Default=YES\n");
  return cluster;
}
const GpuModel* model_on(size_t node) { return mixed().nodes[node].hardware->gpus[0].model.get(); }
SpeedTable speeds() {
  return must(SpeedTable::read("name,v100,k80\ntrain,1,0.1\n", "speeds.csv", mixed()));
}

std::string outline(const std::string& text) {
  const Trace trace = must(read_trace(text, "trace"));
  return fmt::format("{}{} unreadable, {} unfinished", trace_text(trace.jobs),
                     trace.unreadable.size(), trace.unfinished);
}

TEST(Trace, ReadsAlikeHoweverItWasSaved) {
  const std::string clean = outline(
      "JobID|Submit|Elapsed|ReqTRES|Constraints\n7|2027-01-02T06:00:00|00:01:30|cpu=2,gres/"
      "gpu=1|a|b\n");
  EXPECT_THAT(
      clean,
      HasSubstr(
          "|1798869600|1798869600|1798869690|COMPLETED||1|2|mem=0M,gres/gpu=1|gres/gpu=1||a|b\n"));
  for (const char* text :
       {"\xEF\xBB\xBFMy jobs\r\n\r\njobid | SUBMIT | elapsed | reqtres | constraints\r\n7 | "
        "2027-01-02 06:00 | 0:01:30 | CPU=2,GRES/GPU=1 | a|b\r\n\r\n",
        "Constraints,ReqTRES,ElapsedRaw,Submit,JobID\na|b,\"cpu=2,gres/gpu=1\",90,2027/01/02 "
        "06:00:00,7\n,,,,\n",
        "JobID;Submit;Start;End;ReqTRES;Constraints\r7;1798869600;1798869600;1798869690;cpu=2,gres/"
        "gpu=1;a|b\r",
        "JobID|Submit|Elapsed|Constraints|ReqTRES|\n7|2027-01-02T07:00:00+01:00|01:30|a|b|cpu=2,"
        "gres/gpu=1|\n"
        "7.batch|2027-01-02T06:00:00|00:01:30||cpu=2|\n"}) {
    EXPECT_EQ(outline(text), clean) << text;
  }
}

TEST(Trace, TimesMayBeAsASpreadsheetSavesThem) {
  const auto read = [](std::string_view first, std::string_view second) {
    return read_trace(fmt::format("JobID;Submit;Elapsed\n1;{};1:00\n2;{};1:00\n", first, second),
                      "t");
  };
  for (const auto& [first, second] : {std::pair("01/02/2027 18:00:00", "13/02/2027 00:00"),
                                      {"2/1/27 6:00 PM", "2/13/27"},
                                      {"01.02.2027 18:00", "13.02.2027 0:00"},
                                      {"1 Feb 2027 18:00:00", "Feb 13, 2027 12:00:00 AM"},
                                      {"2027-02-01 06:00 PM", "2027/2/13 0:00"},
                                      {"46419,75", "46431"}}) {
    const Trace trace = must(read(first, second));
    ASSERT_EQ(trace.jobs.size(), 2) << first;
    EXPECT_EQ(trace.jobs[0].submitted, parse_time("2027-02-01T18:00:00")) << first;
    EXPECT_EQ(trace.jobs[1].submitted, parse_time("2027-02-13T00:00:00")) << second;
  }
  EXPECT_THAT(message(read("01/02/2027 18:00", "03/02/2027 18:00")),
              HasSubstr("t:2: no date shows whether '01/02/2027 18:00' has the day or the month"));
}

TEST(Trace, SaysWhichRowsItCannotUse) {
  const Trace trace = must(read_trace(
      "Submit|Start|End|State\n100|110|120|COMPLETED\n01/02/2027 06:00:00|110|120|FAILED\n100|110\n"
      "100|120|110|FAILED\n100|None|120|CANCELLED by 5\n100|110|Unknown|RUNNING\n",
      "trace"));
  std::vector<size_t> lines;
  for (const BadRow& row : trace.unreadable) lines.push_back(row.line);
  EXPECT_THAT(lines, ElementsAre(3, 4, 5));
  EXPECT_EQ(std::pair(trace.jobs.size(), trace.unfinished), std::pair(size_t{1}, size_t{2}));
  EXPECT_THAT(message(read_trace("Submit|User\n1|a\n", "t.txt")),
              AllOf(HasSubstr("t.txt:1"), HasSubstr("Elapsed")));
  EXPECT_THAT(message(read_trace("JobID   State\n-----\n", "t.txt")), HasSubstr("sacct -aXP"));
}

TEST(Trace, ReadsTheStandardWorkloadFormat) {
  const Trace trace = must(read_trace(
      "; Version: 2.2\n; UnixStartTime: 1000\n 1 5 10 60 4 -1 -1 8 120 2048 1 3 1 -1 -1 1 -1 -1\n"
      "2 9 0 -1 4 -1 -1 4 120 -1 5 3 1 -1 -1 1 -1 -1\nnonsense\n",
      "t.swf"));
  ASSERT_EQ(trace.jobs.size(), 1);
  const Job& job = trace.jobs[0];
  EXPECT_EQ(std::tuple(*job.submitted, *job.started, *job.ended, *job.time_limit),
            std::tuple(Time(1005s), Time(1015s), Time(1075s), 120s));
  EXPECT_EQ(*job.request, (Request{.tasks = 8, .memory_per_cpu = Bytes::mib(2)}));
  EXPECT_EQ(std::pair(trace.unfinished, trace.unreadable.at(0).line),
            std::pair(size_t{1}, size_t{5}));
}

TEST(Trace, WhatIsReadIsWrittenAndReadBack) {
  for_all([]() -> std::string {
    const auto cell = [] {
      return Draw::text(
          {"a", "\"", ",", "|", " ", "gres/gpu=2", "gres/gpu:v100=1", "mem=1.5G", "\r", "9"}, 4);
    };
    std::string text =
        fmt::format("Submit|ElapsedRaw|JobName|ReqTRES|Constraints\n{}|{}|{}|{}|{}\n",
                    Draw::number(1, 99), Draw::number(0, 99), cell(), cell(), cell());
    const std::vector<Job> jobs = must(read_trace(text, "")).jobs;
    const Trace again = must(read_trace(trace_text(jobs), ""));
    const auto facts = [](const Job& job) {
      return std::tuple(job.submitted, job.ended, job.gpus, job.memory);
    };
    return std::ranges::equal(jobs, again.jobs, {}, facts, facts) ? "" : text;
  });
}

TEST(Trace, WithoutAHeaderOnlyWhatTheContentsProveIsRead) {
  const std::string row =
      "7|x|COMPLETED|2027-01-01T10:05:00|2027-01-01T10:06:40|{}|2027-01-01T10:00:00|cpu=4,gres/"
      "gpu=2\n";
  const Job job = must(read_trace(fmt::format(fmt::runtime(row), 100), "t")).jobs.at(0);
  EXPECT_EQ(*job.started - *job.submitted, Duration(300));
  EXPECT_EQ(job.gpus, 2);
  EXPECT_THAT(message(read_trace(fmt::format(fmt::runtime(row), 99), "t")), HasSubstr("no header"));
}

TEST(SpeedTable, ReadsAlikeHoweverItWasSaved) {
  for (const char* text :
       {"name,v100,k80,notes\ntrain,1,0.25,new\n",
        "\xEF\xBB\xBFSpeeds\r\nName ; Tesla K80 ; V100;h200\r\n\r\nTRAIN;0,25;1;\r\n",
        "k80\tapplication\tv100\n0.25\t\"train\"\t1.0"}) {
    const auto pace = must(SpeedTable::read(text, "s.csv", mixed())).pace_of("Train");
    EXPECT_EQ(std::pair(pace->on(model_on(0)), pace->on(model_on(1))),
              std::pair(std::optional(1.0), std::optional(4.0)))
        << text;
  }
  EXPECT_THAT(message(SpeedTable::read("name,v100\na,1\nb,fast\n", "s.csv", mixed())),
              AllOf(HasSubstr("s.csv:3"), HasSubstr("'fast'")));
  EXPECT_THAT(message(SpeedTable::read("name,v100\na,1\nA,2\n", "s.csv", mixed())),
              HasSubstr("two different rows"));
  EXPECT_THAT(must(SpeedTable::read("name,v100\na,1\n", "s.csv", mixed())).missing_models(),
              ElementsAre(model_on(1)->name));
}

TEST(RunTimes, FallBackFromLikeJobsToHabitsToTheSite) {
  using Basis = Estimate::Basis;
  RunTimes learned;
  EXPECT_EQ(learned.estimate({"ada", "x", 1})->basis, Basis::kNothing);
  EXPECT_EQ(learned.estimate({"ada", "x", 1, 1h})->basis, Basis::kLimit);
  for (int i = 0; i < 10; ++i) learned.learn({"ada", "solver", 1, 100min}, 10min, nullptr, true);
  learned.learn({"ada", "crash", 1, 100min}, 10min, nullptr, false);
  const auto usual = [&](const JobKind& kind) {
    const auto estimate = learned.estimate(kind, true);
    return std::pair(estimate->basis, std::chrono::round<std::chrono::minutes>(*estimate->usual()));
  };
  EXPECT_EQ(usual({"ada", "solver", 1, 600min}), std::pair(Basis::kLikeJobs, 10min));
  EXPECT_EQ(usual({"ada", "crash", 1, 600min}), std::pair(Basis::kHabits, 60min));
  EXPECT_EQ(usual({"bo", "solver", 1, 200min}), std::pair(Basis::kSite, 20min));
}

TEST(RunTimes, ADrawLiesBetweenTheTimeRunAndTheLimit) {
  for_all([]() -> std::string {
    RunTimes learned;
    for (int left = Draw::number(0, 5); left > 0; --left)
      learned.learn({"ada", Draw::one_of({"a", "b"}), 1, 1h}, Duration(Draw::number(0, 3600)),
                    nullptr, true);
    const Duration elapsed(Draw::number(0, 3599));
    Random random(static_cast<uint64_t>(Draw::number(0, 1000)), 1);
    const Duration length = learned.estimate({"ada", "a", 1, 1h})->draw(random, 1, 1h, elapsed);
    return length > elapsed && length <= 1h ? "" : std::to_string(length.count());
  });
}

TEST(RunTimes, LearnSpeedsButNotNoise) {
  RunTimes learned;
  for (const Duration length : {100s, 130s, 80s}) {
    learned.learn({"ada", "slow", 1}, length, model_on(0), true);
    learned.learn({"ada", "slow", 1}, 4 * length, model_on(1), true);
    learned.learn({"ada", "same", 1}, length, model_on(0), true);
    learned.learn({"ada", "same", 1}, length + 15s, model_on(1), true);
  }
  const auto ratio = [&](const char* name) {
    const auto pace = learned.estimate({"ada", name, 1})->pace;
    return *pace->on(model_on(1)) / *pace->on(model_on(0));
  };
  EXPECT_NEAR(ratio("slow"), 4, 0.01);
  EXPECT_EQ(ratio("same"), 1);
}

TEST(Prospects, OnlyWhatIsKnownToBeWorseIsLeftOut) {
  using enum Verdict;
  EXPECT_THAT(judge_prospects(
                  {{0s, 100s}, {10s, 100s}, {0s, 400s}, {500s, 100s}, {900s, {}}, {{}, 100s}}, 1h),
              ElementsAre(kKeep, kKeep, kLater, kLater, kKeep, kKeep));
  EXPECT_THAT(judge_prospects({{1000s, 100s}, {1300s, 105s}, {1000s, 150s}}, 1h),
              ElementsAre(kKeep, kKeep, kLater));
  EXPECT_THAT(judge_prospects({{5000s, 100s}, {0s, 400s}}, 300s), ElementsAre(kKeep, kOverruns));
  EXPECT_THAT(judge_prospects({{0s, 400s}, {0s, 410s}}, 300s), ElementsAre(kKeep, kKeep));
}

/// Twenty earlier runs of "train" took 1,000 s on the V100, and one has now run there for 400 s.
class TwinTest : public testing::Test {
 protected:
  TwinTest() {
    std::string text = "JobName|User|Submit|Start|End|Timelimit|ReqTRES|NodeList\n";
    for (int i = 0; i < 20; ++i)
      text += fmt::format("train|ada|{0}|{0}|{1}|60|gres/gpu=1|v\n", 1'700'000'000 + i,
                          1'700'001'000 + i);
    history = must(read_trace(text, "")).jobs;
  }

  /// For each of `more`, which are the fields of waiting jobs for the V100.
  std::vector<Outlook> outlooks(const Strings& more) {
    const std::string common =
        " JobName=train UserId=ada(1) TimeLimit=01:00:00 Partition=p NumNodes=1 "
        "TresPerNode=gres:gpu:v100:1\n";
    std::string text = "JobId=1 JobState=RUNNING NodeList=v StartTime=1799999600" + common;
    std::vector<size_t> indices;
    for (const std::string& fields : more) {
      indices.push_back(indices.size() + 1);
      text += fmt::format("JobId={} {} JobState=PENDING{}", indices.size() + 1, fields, common);
    }
    const std::vector<Job> queue = read_scontrol_jobs(text);
    return Twin(mixed(), queue, history, {}, kNow).outlooks(indices);
  }

  static auto about(int seconds) {
    return AllOf(Ge(seconds - seconds / 15), Le(seconds + seconds / 15 + 30));
  }
  static int64_t after(const std::optional<Range<Time>>& range) {
    return (range.value().p50 - kNow).count();
  }

  std::vector<Job> history;
};

TEST_F(TwinTest, AllowsForTheTimeAlreadyRunAndKeepsSlurmsOrder) {
  const auto seen = outlooks({"Priority=5", "Priority=9"});
  EXPECT_THAT(after(seen[1].start), about(600));
  EXPECT_THAT(after(seen[0].start), about(1600));
  EXPECT_THAT(after(seen[0].finish), about(2600));
  EXPECT_LT(seen[0].start->p10, seen[0].start->p50);
  EXPECT_GT(seen[0].start->p90, seen[0].start->p50);
  EXPECT_EQ(outlooks({"Priority=5", "Priority=9"})[0].start->p90, seen[0].start->p90);
}

TEST_F(TwinTest, KnowsDependenciesBeginTimesHoldsAndThrottles) {
  const auto seen = outlooks({"Dependency=afterok:3(unfulfilled)", "EligibleTime=1800005000",
                              "Priority=0 Reason=JobHeldUser", "Reason=Licenses"});
  EXPECT_THAT(after(seen[1].start), about(5000));
  EXPECT_THAT(after(seen[0].start), about(6000));
  EXPECT_FALSE(seen[2].start || seen[3].start);
  const auto finish_of = [&](const char* tasks) {
    return after(
        outlooks({fmt::format("ArrayJobId=2 ArrayTaskId={} TresPerNode=gres:gpu:1", tasks)})[0]
            .finish);
  };
  EXPECT_THAT(finish_of("1-4%1"), about(4000));
  EXPECT_LT(finish_of("1-4"), 3000);
}

TEST_F(TwinTest, DoesNotLearnFromTheFuture) {
  const int64_t before = after(outlooks({""})[0].start);
  for (Job job : std::vector(history)) {
    job.ended = kNow + 1s;
    history.push_back(job);
  }
  EXPECT_EQ(after(outlooks({""})[0].start), before);
}

TEST_F(TwinTest, AQueueTooLongToPlayIsExtrapolated) {
  const auto seen = outlooks({"ArrayJobId=2 ArrayTaskId=1-150000", ""});
  EXPECT_TRUE(seen[1].extrapolated);
  EXPECT_NEAR(static_cast<double>(after(seen[1].start)), 150e6, 20e6);
}

std::vector<Job> trains(const std::vector<std::pair<int, int>>& submits_and_lengths) {
  std::string text = "JobName|Submit|ElapsedRaw|Timelimit|AllocTRES\n";
  for (const auto& [submit, length] : submits_and_lengths)
    text += fmt::format("train|{}|{}|10|gres/gpu:v100=1\n", 1'800'000'000 + submit, length);
  return must(read_trace(text, "")).jobs;
}

TEST(Replay, RunTimesScaleAndTimeLostCountsFromTheFastestGpu) {
  const std::vector<Job> jobs = trains({{0, 100}, {0, 100}});
  const Replay asked = replay(jobs, mixed(), speeds(), Strategy::kAsAsked);
  EXPECT_EQ(std::tuple(asked.mean_wait, asked.mean_turnaround, asked.mean_lost),
            std::tuple(0, 550, 450));
  EXPECT_DOUBLE_EQ(*asked.gpu_utilisation, 0.55);
  for (const Strategy strategy : {Strategy::kSoonest, Strategy::kFastest})
    EXPECT_EQ(replay(jobs, mixed(), speeds(), strategy).mean_lost, 50);
  EXPECT_EQ(replay(jobs, mixed(), {}, Strategy::kSoonest).mean_turnaround, 100);
}

TEST(Replay, SoonestTakesTheSlowGpuOnlyWhenTheQueueIsLong) {
  const Replay run =
      replay(trains(std::vector(30, std::pair(0, 300))), mixed(), speeds(), Strategy::kSoonest);
  EXPECT_THAT(run.models[1].jobs, AllOf(Ge(1), Le(4)));
}

// Had it known that the first job runs for so long, the second would have taken the slow GPU.
TEST(Replay, AChoiceDoesNotDependOnRealRunTimes) {
  for (const int length : {10, 100'000})
    EXPECT_EQ(
        replay(trains({{0, length}, {5, 1}}), mixed(), speeds(), Strategy::kSoonest).models[1].jobs,
        0);
}

}  // namespace
}  // namespace hetq
