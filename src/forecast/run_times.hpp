// Learns from jobs that have ended how long the next ones will run, and on which GPUs how fast.
#pragma once

#include <unordered_map>

#include "forecast/estimate.hpp"
#include "forecast/speed_table.hpp"

namespace hetq {

/// What is known of a job before it runs.
struct JobKind {
  std::string user;
  std::string name;
  int gpus = 0;
  Duration limit = kForever;
};

/// Like jobs that are submitted within this time, each to another model, are a study of speeds.
inline constexpr Duration kStudySpan{30};

class RunTimes {
 public:
  explicit RunTimes(SpeedTable table = {}) : table_(std::move(table)) {}

  /// In order of time. `model` is null where it had no GPU, or an unknown one.
  void learn(const JobKind& kind, Duration length, const GpuModel* model, bool completed,
             std::optional<Time> submitted = {});

  /// Speeds to go by for such jobs, until they have run on two models.
  void assume(const JobKind& kind, Pace pace);

  /// From like jobs of that user, then from the user's other jobs, then from everyone's. With
  /// `to_completion`, runs that failed or were cut short do not count.
  std::shared_ptr<const Estimate> estimate(const JobKind& kind, bool to_completion = false);

  [[nodiscard]] const SpeedTable& table() const { return table_; }

 private:
  struct Run {
    float log = 0;
    const GpuModel* model = nullptr;
    bool completed = false;
    std::optional<Time> submitted{};
  };
  /// The latest runs of one circle.
  class Pool {
   public:
    void add(Run run);
    /// Null if it has none. `doubt` is how many runs the wider circles are worth.
    std::shared_ptr<const Spread> spread(bool to_completion, double doubt, bool relative,
                                         const std::shared_ptr<const Pace>& pace = nullptr);
    [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }

   private:
    std::vector<Run> runs_;
    std::array<std::shared_ptr<const Spread>, 2> spreads_;
    std::shared_ptr<const Pace> spread_pace_;
  };
  struct Application {
    Pool all;
    std::map<Duration, Pool> by_limit;
    std::optional<std::shared_ptr<const Pace>> learned_pace;
    std::shared_ptr<const Pace> assumed_pace;
    std::map<std::pair<Duration, bool>, std::shared_ptr<const Estimate>> estimates;
    int64_t estimated_at = -1;
  };
  struct Habits {
    Pool shares;  ///< Of the limit, for jobs that had one.
    Pool lengths;
  };
  struct Person {
    std::map<std::pair<std::string, int>, Application> applications;
    std::map<Duration, Pool> by_limit;
    Habits habits;
  };

  static std::vector<Run> latest_study(const std::vector<Run>& runs);
  static std::shared_ptr<const Pace> pace_from(const std::vector<Run>& runs);

  SpeedTable table_;
  std::unordered_map<std::string, Person> people_;
  Habits site_;
  int64_t lessons_ = 0;
};

}  // namespace hetq
