// Arrays, dependencies and signals, as Slurm spells them.
#pragma once

#include "model/control.hpp"
#include "slurmtext/options.hpp"

namespace hetq {

inline constexpr size_t kMaxArrayTasks = 200'000;
inline constexpr int kMaxArrayIndex = 4'000'000;  ///< Slurm's own ceiling.

struct ArrayTasks {
  std::vector<int> tasks;  ///< Ascending, without repeats.
  int throttle = 0;
};

/// "0-9", "1,3,10-20:2%4".
Result<ArrayTasks> parse_array(std::string_view text);
/// Those that an id such as "12_4" or "12_[4-9%2]" names; none for any other.
std::vector<int> tasks_in(const JobId& id);
/// How many jobs an id stands for.
size_t task_count(const JobId& id);
/// One id for each job or array, by number.
std::vector<JobId> fold_ids(const std::vector<JobId>& ids);
/// The shortest such spelling of ascending tasks.
std::string fold_tasks(const std::vector<int>& tasks);
/// Likewise, with no step: "0-3,8".
std::string fold_ranges(const std::vector<int>& numbers);

/// "afterok:12:13_4,singleton", or with "?" between alternatives.
Result<Dependencies> parse_dependencies(std::string_view text);
std::string dependency_text(const Dependencies& dependencies);

/// "TERM", "SIGUSR1" or a number.
Result<int> parse_signal(std::string_view text);

/// Whether read_control() reads that option.
bool is_control_option(std::string_view name);
/// --begin must be in seconds since 1970, and an array's "%N" is given as --throttle.
Result<Control> read_control(const Settings& settings);

}  // namespace hetq
