// A long random life of a small cluster. What must hold is checked after every event, from the
// test's own records. HETQ_TEST_SEED draws another.
#include <fmt/format.h>

#include <random>

#include "rig.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

using namespace std::chrono_literals;

constexpr const char* kSite = R"([[node]]
names = "big"
cpus = 8
memory = "32G"
gpus = [{ model = "H100 SXM", count = 4 }, { model = "L40S", count = 2 }]
[[node]]
names = "small"
cpus = 4
memory = "16G"
gpus = [{ model = "L40S", count = 2 }]
[[limit]]
users = ["u0"]
gpus = 4
running = 3
)";
constexpr int kEvents = 100'000;
constexpr size_t kMostInQueue = 30;
/// A day of fair-share penalty, and then time for everything ahead of it to run one by one.
constexpr Duration kLongestWait = 24h + 2 * kMostInQueue * 20min;

class Simulation {
 public:
  explicit Simulation(uint64_t seed) : random_(seed) {}

  /// Returns what is wrong, or an empty string.
  std::string run() {
    for (int events = 0; events < kEvents;) {
      const auto next = rig_.next_event();
      if (rig_.active.size() < kMostInQueue || !next || draw(0, 30) == 0) {
        act();
        ++events;
      } else {
        events += rig_.advance_to(*next);
      }
      for (const JobKey key : rig_.pass()) check_start(rig_.job(key));
      check_holdings();
      check_waits();
      if (!fault_.empty()) return fmt::format("after {} events: {}", events, fault_);
    }
    return rig_.now > Time(10 * kLongestWait) ? ""
                                              : "too little time has passed for a job to starve";
  }

 private:
  int draw(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  void expect(bool holds, std::string_view what) {
    if (!holds) fault_ = what;
  }

  JobKey any_active() {
    return *std::next(rig_.active.begin(), draw(0, static_cast<int>(rig_.active.size()) - 1));
  }

  void act() {
    const int kind = rig_.active.empty() ? 100 : draw(0, 100);
    if (kind >= 6 && rig_.active.size() < kMostInQueue) return submit();
    const JobKey key = any_active();
    RigJob& job = rig_.job(key);
    // Only young jobs are disturbed, so that a starving one is not let off.
    if (job.submitted + 1h < rig_.now && !job.entry.held) return;
    if (kind == 0) return rig_.end(key, false);
    if (kind == 1) return change_service();
    if (kind == 2) return book();
    job = {{job.entry.terms, job.entry.task, kind == 3},
           job.length,
           job.succeeds,
           Phase::kWaiting,
           job.submitted};
    queued_.erase(key);
    rig_.scheduler.enqueue(key, job.entry, rig_.now);
  }

  void change_service() {
    out_ = draw(0, 2) == 0 ? std::vector{draw(0, 5)} : std::vector<int>();
    out_since_ = rig_.now;
    rig_.scheduler.set_service(0, {false, out_});
  }

  void book() {
    if (booking_.until > rig_.now) return;
    booking_ = {"class", rig_.now + 30min, rig_.now + 50min, {{1, 0, 4, Bytes::gib(16), {0, 1}}}};
    rig_.scheduler.set_bookings({booking_});
  }

  void submit() {
    const Strings shapes = {"--gpus=1",
                            "--gpus=1",
                            "--gpus=1 --cpus-per-task=2 --constraint=gpu=l40s",
                            "--cpus-per-task=1 --mem=2G",
                            "--share-gpu=20G",
                            "--gpus=2 --nodes=1 --mem=8G",
                            "--gpus=4 --nodes=1 --mem=20G",
                            "--exclusive --nodelist=big",
                            "--nodes=2 --ntasks=6 --gpus-per-node=1"};
    std::string flags = shapes[static_cast<size_t>(std::min(draw(0, 8), draw(0, 12)))];
    if (draw(0, 9) > 0) flags += fmt::format(" --time={}", draw(1, 4) * 5);
    if (draw(0, 19) == 0) flags += fmt::format(" --array=1-{}%{}", draw(2, 6), draw(0, 2));
    if (draw(0, 19) == 0)
      flags += fmt::format(" --begin={}", (rig_.now + 10min).time_since_epoch().count());
    if (draw(0, 9) == 0 && !rig_.active.empty()) {
      flags += fmt::format(" --kill-on-invalid-dep=yes --dependency={}:{}",
                           draw(0, 1) == 0 ? "afterok" : "afterany",
                           number_of(rig_.job(any_active()).entry.terms->family));
    }
    rig_.submit(flags, Duration(draw(1, 1200)),
                fmt::format("u{}", std::min(draw(0, 3), draw(0, 3))), draw(0, 9) > 0);
  }

  void check_start(const RigJob& job) {
    const Terms& terms = *job.entry.terms;
    expect(!job.entry.held && terms.begin <= rig_.now, "a job has started while held, or early");
    for (const Dependency& item : terms.after.items) {
      for (JobKey key = item.job; rig_.job(key).entry.terms->family == item.job; key = key + 1) {
        const Phase phase = rig_.job(key).phase;
        expect(phase == Phase::kSucceeded ||
                   (phase == Phase::kFailed && item.kind == Dependency::Kind::kAfterAny),
               "a job has started before its dependency");
      }
    }
    const Shape& shape = terms.demand->shape;
    expect(job.allocation.gpus() ==
               std::max<int64_t>(shape.gpus, shape.gpus_per_node * shape.min_nodes),
           "a job has the wrong number of GPUs");
    for (const Share& share : job.allocation.shares) {
      expect(share.node == 1 || out_.empty() || !contains(share.gpus, out_[0]),
             "a drained GPU was given");
      expect(share.node == 0 || rig_.now >= booking_.until ||
                 rig_.now + job.allocation.limit <= booking_.from,
             "a job runs into a reservation");
    }
  }

  void check_holdings() {
    std::array<Usage, 2> used;
    std::map<std::pair<size_t, int>, Bytes> vram;
    std::set<int> cpu_ids;
    std::map<JobKey, int> tasks;
    Usage limited{0, {}, {0}};
    for (const JobKey key : rig_.active) {
      const RigJob& job = rig_.job(key);
      if (job.phase != Phase::kRunning) continue;
      const Terms& terms = *job.entry.terms;
      expect(terms.throttle == 0 || ++tasks[terms.family] <= terms.throttle,
             "an array is over its limit");
      if (terms.user == "u0")
        expect(++limited.cpus <= 3 && (limited.gpus[0] += job.allocation.gpus()) <= 4,
               "a user is over a limit");
      for (const Share& share : job.allocation.shares) {
        const Hardware& hardware = *rig_.cluster.nodes[share.node].hardware;
        expect((used[share.node].cpus += share.cpus) <= hardware.cpus, "CPUs are over-allocated");
        expect((used[share.node].memory += share.memory) <= hardware.memory,
               "memory is over-allocated");
        expect(share.node == 1 || std::ssize(share.cpu_ids) == share.cpus,
               "a job is bound to too few CPUs");
        for (const int cpu : share.cpu_ids)
          expect(cpu_ids.insert(cpu).second, "a CPU is given twice");
        for (const int gpu : share.gpus) {
          const Bytes size = hardware.gpus[hardware.set_of(gpu)].model->least_memory();
          expect((vram[{share.node, gpu}] += share.vram > Bytes() ? share.vram : size) <= size,
                 "a GPU is over-allocated");
        }
      }
    }
  }

  void check_waits() {
    if (!out_.empty() && out_since_ + 1h < rig_.now)
      rig_.scheduler.set_service(0, {false, out_ = {}});
    for (const JobKey key : rig_.active) {
      const bool competes =
          rig_.job(key).phase == Phase::kWaiting && rig_.scheduler.gates().why(key) == Wait::kNone;
      if (!competes) queued_.erase(key);
      if (competes)
        expect(rig_.now - queued_.try_emplace(key, rig_.now).first->second <= kLongestWait,
               "a job starves");
    }
  }

  std::mt19937_64 random_;
  Rig rig_{kSite, {{.cpu_ids = {0, 1, 2, 3, 4, 5, 6, 7}}}};
  std::map<JobKey, Time> queued_;
  std::vector<int> out_;
  Time out_since_;
  Booking booking_;
  std::string fault_;
};

TEST(Simulation, NothingIsOverAllocatedAndNoJobStarves) {
  const auto seed = static_cast<uint64_t>(to_integer(env_value("HETQ_TEST_SEED")).value_or(1));
  EXPECT_EQ(Simulation(seed).run(), "") << "with HETQ_TEST_SEED=" << seed;
}

}  // namespace
}  // namespace hetq
