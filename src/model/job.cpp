#include "model/job.hpp"

#include <fmt/format.h>

#include <array>

#include "model/hostlist.hpp"

namespace hetq {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// The text that a letter of a file name pattern stands for.
std::optional<std::string> pattern_value(char letter, const Job& job,
                                         const std::optional<TaskPlace>& task) {
  switch (letter) {
    case '%': return "%";
    case 'j': return job.raw_id;
    case 'J': return task ? fmt::format("{}.{}", job.raw_id, task->step) : job.raw_id;
    case 'A': return std::to_string(job.id.number());
    case 'a': return std::to_string(job.id.task().value_or(UINT32_MAX - 1));
    case 'n': return std::to_string(task ? task->node_index : 0);
    case 't': return std::to_string(task ? task->task : 0);
    case 's': return task ? std::to_string(task->step) : "batch";
    case 'u': return job.user;
    case 'x': return job.name;
    case 'N': {
      if (task) return task->node;
      const Strings hosts = expand_hosts(job.nodes).value_or(Strings());
      return hosts.empty() ? "" : hosts.front();
    }
    default: return std::nullopt;
  }
}

/// Whether "[1-9:2,12%4]" holds `task`.
bool range_holds(std::string_view ranges, int64_t task) {
  ranges = ranges.substr(1, ranges.find_first_of("%]") - 1);
  return std::ranges::any_of(split(ranges, ','), [&](std::string_view item) {
    const auto [range, step] = cut(item, ':');
    const auto [from, to] = cut(range, '-');
    const int64_t first = to_integer(from).value_or(0);
    return task >= first && task <= to_integer(to).value_or(first) &&
           (task - first) % std::max<int64_t>(1, to_integer(step).value_or(1)) == 0;
  });
}

}  // namespace

Result<JobId> JobId::parse(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of(kDigits), text.size());
  const std::string_view part = text.substr(digits);
  const bool valid_part =
      part.empty() || (part.size() > 1 && (part[0] == '_' || part[0] == '+') &&
                       part.find_first_not_of("0123456789[]-,:%", 1) == std::string_view::npos);
  if (digits == 0 || digits > 10 || !valid_part) {
    return bad_input(fmt::format("'{}' is not a job id", text),
                     "Give a number such as 4711, or 4711_3 for an array task; `hetq jobs` lists "
                     "them.");
  }
  return JobId(std::string(text));
}

int64_t JobId::number() const {
  return to_integer(std::string_view(text_).substr(0, text_.find_first_not_of(kDigits)))
      .value_or(0);
}

std::optional<int64_t> JobId::task() const { return to_integer(cut(text_, '_').second); }

bool JobId::covers(const JobId& other) const {
  if (number() != other.number()) return false;
  if (text_ == other.text_ || to_integer(text_)) return true;
  const std::string_view mine = cut(text_, '_').second;
  const std::string_view theirs = cut(other.text_, '_').second;
  if (const auto index = task()) return theirs.starts_with('[') && range_holds(theirs, *index);
  if (!mine.starts_with('[')) return false;
  const auto index = other.task();
  return !index || range_holds(mine, *index);
}

bool Job::held() const {
  return pending() && (priority == 0 || lower(reason).contains("held") ||
                       reason.starts_with("JobHold") || reason == "DependencyNeverSatisfied");
}

bool Job::finished() const {
  constexpr auto kEnded = std::to_array<std::string_view>(
      {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED",
       "BOOT_FAIL", "DEADLINE", "REVOKED", "REQUEUED"});
  return contains(kEnded, state);
}

std::string expand_file_pattern(std::string_view pattern, const Job& job,
                                const std::optional<TaskPlace>& task) {
  std::string path;
  if (pattern.contains("\\")) {  // A backslash switches all replacement off.
    std::ranges::remove_copy(pattern, std::back_inserter(path), '\\');
    pattern = "";
  }
  for (size_t i = 0; i < pattern.size(); ++i) {
    const size_t letter = pattern[i] == '%' ? pattern.find_first_not_of(kDigits, i + 1) : SIZE_MAX;
    const auto value =
        letter < pattern.size() ? pattern_value(pattern[letter], job, task) : std::nullopt;
    if (!value) {
      path += pattern[i];
      continue;
    }
    const int64_t width = to_integer(pattern.substr(i + 1, letter - i - 1)).value_or(0);
    const bool numeric =
        contains(std::string_view("jJAants"), pattern[letter]) && is_digit((*value)[0]);
    path += fmt::format("{:0>{}}", *value, numeric ? std::min<int64_t>(width, 10) : 0);
    i = letter;
  }
  return path.starts_with('/') ? path : job.directory + "/" + path;
}

}  // namespace hetq
