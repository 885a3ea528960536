// Composable pools: the planner, the matcher and the scheduler.
#include <fmt/format.h>

#include <numeric>

#include "forecast/virtual_run.hpp"
#include "model/identify.hpp"
#include "model/pools.hpp"
#include "site/site_file.hpp"
#include "support.hpp"

namespace hetq {
namespace {

using std::chrono::hours;
using std::chrono::minutes;

PoolState hosts_with(const std::vector<int>& layout) {
  PoolState state{Time(), minutes(1)};
  for (const int gpus : layout) state.hosts.push_back({gpus, 1, 8, 64});
  return state;
}

PoolWant on_one_host(int gpus, const PoolState& state) {
  return {std::vector<bool>(state.hosts.size(), true), gpus, gpus, 1, 1, 1, hours(1)};
}

TEST(PoolPlan, TakesTheFewestMovesFromTheFewestHosts) {
  const PoolState state = hosts_with({1, 3, 1, 2, 1});
  const PoolPlan plan = plan_for_jobs(state, {on_one_host(5, state)});
  EXPECT_THAT(plan.layout, ElementsAre(1, 5, 1, 0, 1));
  EXPECT_EQ(plan.moves, 2);
}

TEST(PoolPlan, ServesInOrderAndTakesNothingFromAJobAhead) {
  const PoolState state = hosts_with({4, 1, 1, 1, 1});
  const PoolPlan plan =
      plan_for_jobs(state, {on_one_host(4, state), on_one_host(3, state), on_one_host(2, state)});
  EXPECT_THAT(plan.layout, ElementsAre(4, 3, 0, 0, 1));
  EXPECT_THAT(plan.served, ElementsAre(1));
}

TEST(PoolPlan, CountsTheTimeThatAMoveTakes) {
  PoolState state = hosts_with({4, 1, 1, 1, 1});
  state.hosts[0].runs = {{Time(minutes(2)), 4}};
  EXPECT_EQ(plan_for_jobs(state, {on_one_host(4, state)}).moves, 0);
  state.hosts[0].runs = {{Time(minutes(4)), 4}};
  EXPECT_THAT(plan_for_jobs(state, {on_one_host(4, state)}).layout, ElementsAre(4, 4, 0, 0, 0));
}

TEST(PoolPlan, KeepsEveryGpuAndTouchesNoFrozenHost) {
  for_all([]() -> std::string {
    PoolState state = hosts_with(std::vector<int>(static_cast<size_t>(Draw::number(1, 6))));
    int gpus = state.loose = Draw::number(0, 1);
    for (PoolHost& host : state.hosts) {
      gpus += host.attached = Draw::number(0, 3);
      host.frozen = Draw::number(0, 4) == 0;
      if (Draw::number(0, 2) == 0)
        host.runs = {{Time(minutes(Draw::number(-5, 90))), host.attached, 8}};
    }
    std::vector<PoolWant> wants;
    for (int i = Draw::number(0, 5); i > 0; --i) {
      PoolWant& want = wants.emplace_back(on_one_host(Draw::number(1, 6), state));
      want.most_hosts = want.least_hosts = Draw::number(1, 2);
      want.gpus *= want.most_hosts;
    }
    for (const PoolPlan& plan : {plan_for_jobs(state, wants), plan_return(state)}) {
      const int placed = std::reduce(plan.layout.begin(), plan.layout.end());
      if (placed > gpus || placed < gpus - state.loose) return "a GPU is lost or counted twice";
      for (size_t i = 0; i < state.hosts.size(); ++i) {
        if (plan.layout[i] < 0 || plan.layout[i] > 8 ||
            (state.hosts[i].frozen && plan.changes(state, i)))
          return "a host is misused";
      }
    }
    return "";
  });
}

Cluster pooled_site(const std::string& keys = "") {
  Cluster site = must(parse_site(fmt::format(R"(version = 1
    pool = [{{name = "p", gpus = 6, move_time = "0:30"{}}}]
    node = [{{names = "h[1-6]", cpus = 16, memory = "64G", gpus = [{{model = "a30", pool = "p"}}]}}])",
                                             keys),
                                 "site.toml"));
  identify_hardware(site);
  open_pools(site, WhichPools::kAll);
  return site;
}

TEST(Pools, ARequestIsFeasibleIfSomeLayoutServesIt) {
  const auto runs = [](const std::string& flags, const Cluster& site) {
    return feasible(query(flags + " --mem=1G", site), site);
  };
  const Cluster site = pooled_site();
  for (const char* flags : {"-N1 -G6", "-N2 --gpus-per-node=3", "-N4 -G6", "-n3 --gpus-per-task=2",
                            "-w h1,h2 --gres=gpu:3"})
    EXPECT_TRUE(runs(flags, site)) << flags;
  for (const char* flags :
       {"-G7", "-N2 --gpus-per-node=4", "-n4 --gpus-per-task=2", "-w h1,h2 --gres=gpu:4"})
    EXPECT_FALSE(runs(flags, site)) << flags;
  const Cluster held = pooled_site(R"(, pinned = "h1", most_per_host = 4)");
  EXPECT_TRUE(runs("-N1 -G4", held) && runs("-G6", held));
  EXPECT_FALSE(runs("-N1 -G5", held) || runs("-x h1 -G6", held) || runs("-w h1 -N1 -G2", held));
}

/// Empty if every job ran, on GPUs that were there, and the layout returned.
std::string play_drawn_jobs(Cluster site) {
  site.policy.by_turns = Draw::number(0, 1) == 1;
  const Stage stage{site, site.policy};
  std::string fault;
  int started = 0;
  VirtualRun run(stage, Time(), {}, [&](JobKey, const Allocation& room) {
    ++started;
    for (const Share& share : room.shares) {
      if (!share.gpus.empty() &&
          share.gpus.back() >= run.scheduler().timeline().attached(share.node))
        fault = "a job got a GPU that was elsewhere";
    }
    return Duration(Draw::number(1, 900));
  });
  const auto play_until = [&](Time limit) {
    while (run.step(limit)) {
      int attached = 0;
      for (size_t node = 0; node < site.nodes.size(); ++node) {
        attached += run.scheduler().timeline().attached(node);
        if (run.scheduler().timeline().free(node).gpus < 0) fault = "a GPU was taken from a job";
      }
      if (attached != 6) fault = "a GPU is lost";
    }
  };
  const int jobs = Draw::number(1, 25);
  Time now;
  for (int job = 1; job <= jobs; ++job) {
    play_until(now += Duration(Draw::number(0, 400)));
    const Query asked = query(Draw::one_of({"-G1", "-G1 -c16", "-N1 -G2", "-N1 -G6", "-N2 -G5",
                                            "-G4", "-N3 --gres=gpu:2", "-c4"}) +
                                  " --mem=1G",
                              site);
    auto demand =
        std::make_shared<const Demand>(make_demand(asked, match(asked, site).routes, site));
    run.submit(JobKey{job},
               {std::make_shared<const Terms>(Terms{JobKey{job}, "ann", "", demand, minutes(20)})},
               now);
  }
  play_until(now + hours(100));
  if (run.step()) return "it never comes to rest";
  for (size_t node = 0; node < site.nodes.size(); ++node) {
    if (run.scheduler().timeline().attached(node) != 1) return "the layout has not returned";
  }
  return started == jobs ? fault : "a job starves";
}

TEST(Pools, TheSchedulerRunsEveryJobAndComesToRest) {
  const Cluster site = pooled_site();
  for_all([&] { return play_drawn_jobs(site); });
}

}  // namespace
}  // namespace hetq
