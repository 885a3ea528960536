#include "slurmtext/control_text.hpp"

#include <fmt/format.h>

#include <array>
#include <csignal>
#include <map>

namespace hetq {
namespace {

/// In the order of Dependency::Kind.
constexpr auto kDependencyKinds =
    std::to_array<std::string_view>({"after", "afterany", "afterok", "afternotok", "aftercorr"});

constexpr auto kSignals = std::to_array<std::pair<std::string_view, int>>({{"hup", SIGHUP},
                                                                           {"int", SIGINT},
                                                                           {"quit", SIGQUIT},
                                                                           {"abrt", SIGABRT},
                                                                           {"kill", SIGKILL},
                                                                           {"usr1", SIGUSR1},
                                                                           {"usr2", SIGUSR2},
                                                                           {"alrm", SIGALRM},
                                                                           {"term", SIGTERM},
                                                                           {"cont", SIGCONT},
                                                                           {"stop", SIGSTOP},
                                                                           {"tstp", SIGTSTP},
                                                                           {"urg", SIGURG},
                                                                           {"xcpu", SIGXCPU}});

constexpr auto kTextOptions = std::to_array<std::pair<std::string_view, std::string Control::*>>({
    {"job-name", &Control::name},
    {"comment", &Control::comment},
    {"wckey", &Control::wckey},
    {"output", &Control::output},
    {"error", &Control::error},
    {"input", &Control::input},
});

constexpr auto kOtherOptions =
    std::to_array<std::string_view>({"open-mode", "dependency", "kill-on-invalid-dep", "begin",
                                     "requeue", "no-requeue", "signal", "nice", "throttle"});

Result<int> read_number(std::string_view text, int least, int most) {
  const auto number = to_integer(trim(text));
  if (number && *number >= least && *number <= most) return static_cast<int>(*number);
  return bad_input(fmt::format("'{}' is not a number from {} to {}", text, least, most),
                   "Write one that is.");
}

std::optional<Dependency> read_dependency(Dependency::Kind kind, std::string_view text) {
  const auto [id, delay] = cut(text, '+');
  const auto [job, task] = cut(id, '_');
  const auto number = to_integer(job);
  const auto index = task.empty() || task == "*" ? kNoTask : read_number(task, 0, kMaxArrayIndex);
  const auto minutes = delay.empty() ? 0 : read_number(delay, 0, INT32_MAX);
  if (!(number > 0) || !index || !minutes || (*minutes > 0 && kind != Dependency::Kind::kAfter))
    return std::nullopt;
  return Dependency{kind, JobKey{*number}, *index, std::chrono::minutes(*minutes)};
}

Result<WarningSignal> read_warning(std::string_view text) {
  constexpr int kLongestLead = 65535;
  WarningSignal warning;
  if (text.contains(":")) {
    warning.to_script = lower(cut(text, ':').first).contains("b");
    text = cut(text, ':').second;
  }
  const auto [name, lead] = cut(text, '@');
  warning.number = HETQ_TRY(parse_signal(name));
  if (!lead.empty()) warning.lead = Duration(HETQ_TRY(read_number(lead, 0, kLongestLead)));
  return warning;
}

Status read_setting(std::string_view name, const std::string& value, Control& control) {
  constexpr int kMostNice = 2'147'483'645;
  for (const auto& [option, member] : kTextOptions) {
    if (name == option) control.*member = value;
  }
  if (name == "open-mode") control.append = lower(value).starts_with('a');
  if (name == "dependency") control.after = HETQ_TRY(parse_dependencies(value));
  if (name == "kill-on-invalid-dep") control.cancel_if_doomed = lower(value) == "yes";
  if (name == "begin")
    control.begin =
        Time(Duration(std::clamp<int64_t>(to_integer(value).value_or(0), 0, kForever.count())));
  if (name == "requeue" || name == "no-requeue") control.requeue = name == "requeue";
  if (name == "signal") control.warning = HETQ_TRY(read_warning(value));
  if (name == "nice")
    control.nice = HETQ_TRY(read_number(value.empty() ? "100" : value, -kMostNice, kMostNice));
  if (name == "throttle") control.throttle = HETQ_TRY(read_number(value, 0, INT32_MAX));
  return {};
}

}  // namespace

Result<ArrayTasks> parse_array(std::string_view text) {
  const auto malformed = [&] {
    return bad_input(fmt::format("'{}' is not a list of array tasks", text.substr(0, 80)),
                     fmt::format("Write it like 0-9, 1,3,5 or 0-99:2%4, with indices up to {}.",
                                 kMaxArrayIndex));
  };
  auto [list, throttle] = cut(trim(text), '%');
  if (list.starts_with('[')) list.remove_prefix(1);
  for (std::string_view* part : {&list, &throttle}) {
    if (part->ends_with(']')) part->remove_suffix(1);
  }
  const auto most = text.contains("%") ? read_number(throttle, 0, INT32_MAX) : 0;
  if (!most) return malformed();
  ArrayTasks array{.throttle = *most};
  for (const std::string_view item : split(list, ',')) {
    const auto [range, stride] = cut(item, ':');
    const auto [from, to] = cut(range, '-');
    const auto first = read_number(from, 0, kMaxArrayIndex);
    const auto last = range.contains("-") ? read_number(to, 0, kMaxArrayIndex) : first;
    const auto step = item.contains(":") ? read_number(stride, 1, kMaxArrayIndex) : 1;
    if (!first || !last || !step || *last < *first) return malformed();
    for (int task = *first; task <= *last; task += *step) {
      if (array.tasks.size() == kMaxArrayTasks) {
        return bad_input(fmt::format("an array has at most {} tasks", kMaxArrayTasks),
                         "Let each task do more, or submit several arrays.");
      }
      array.tasks.push_back(task);
    }
  }
  if (!std::ranges::is_sorted(array.tasks)) std::ranges::sort(array.tasks);
  array.tasks.erase(std::unique(array.tasks.begin(), array.tasks.end()), array.tasks.end());
  return array;
}

size_t task_count(const JobId& id) { return std::max<size_t>(1, tasks_in(id).size()); }

std::vector<int> tasks_in(const JobId& id) {
  if (!id.text().contains("_")) return {};
  return parse_array(cut(id.text(), '_').second).value_or(ArrayTasks()).tasks;
}

std::vector<JobId> fold_ids(const std::vector<JobId>& ids) {
  std::map<int64_t, std::vector<int>> arrays;
  for (const JobId& id : ids)
    std::ranges::copy(tasks_in(id), std::back_inserter(arrays[id.number()]));
  std::vector<JobId> folded;
  for (auto& [number, tasks] : arrays) {
    std::ranges::sort(tasks);
    folded.emplace_back(
        fmt::format("{}{}", number, tasks.empty() ? "" : "_[" + fold_tasks(tasks) + "]"));
  }
  return folded;
}

std::string fold_tasks(const std::vector<int>& tasks) {
  const int step = tasks.size() > 2 ? tasks[1] - tasks[0] : 1;
  const auto uneven = [&](int a, int b) { return b - a != step; };
  if (step > 1 && std::ranges::adjacent_find(tasks, uneven) == tasks.end())
    return fmt::format("{}-{}:{}", tasks.front(), tasks.back(), step);
  return fold_ranges(tasks);
}

std::string fold_ranges(const std::vector<int>& numbers) {
  Strings ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return join(ranges, ",");
}

Result<Dependencies> parse_dependencies(std::string_view text) {
  const auto malformed = [&] {
    return bad_input(fmt::format("'{}' is not a dependency", text),
                     "Write it like afterok:12:13, afterany:12 or singleton. Join several with "
                     "commas, or with ? where one is enough.");
  };
  Dependencies dependencies{.any = text.contains("?")};
  if (trim(text).empty() || text == "0") return dependencies;
  const std::string lowered = lower(trim(text));
  for (const std::string_view item : split(lowered, dependencies.any ? '?' : ',')) {
    if (item == "singleton") {
      dependencies.singleton = true;
      continue;
    }
    const bool bare = !item.empty() && is_digit(item[0]);
    const auto* kind =
        std::ranges::find(kDependencyKinds, bare ? "afterany" : cut(item, ':').first);
    if (kind == kDependencyKinds.end()) return malformed();
    for (const std::string_view id : split(bare ? item : cut(item, ':').second, ':')) {
      const auto one =
          read_dependency(static_cast<Dependency::Kind>(kind - kDependencyKinds.begin()), id);
      if (!one) return malformed();
      dependencies.items.push_back(*one);
    }
  }
  return dependencies;
}

std::string dependency_text(const Dependencies& dependencies) {
  Strings items;
  for (const Dependency& item : dependencies.items) {
    std::string& text = items.emplace_back(fmt::format(
        "{}:{}", kDependencyKinds[static_cast<size_t>(item.kind)], number_of(item.job)));
    if (item.task != kNoTask) text += fmt::format("_{}", item.task);
    if (item.delay > Duration(0)) text += fmt::format("+{}", item.delay / std::chrono::minutes(1));
  }
  if (dependencies.singleton) items.emplace_back("singleton");
  return join(items, dependencies.any ? "?" : ",");
}

Result<int> parse_signal(std::string_view text) {
  if (const auto number = read_number(text, 1, NSIG - 1)) return *number;
  for (const auto& [name, number] : kSignals) {
    if (lower(text) == name || lower(text) == fmt::format("sig{}", name)) return number;
  }
  return bad_input(fmt::format("'{}' is not a signal", text),
                   "Give a name such as USR1, or a number.");
}

bool is_control_option(std::string_view name) {
  return contains(kOtherOptions, name) ||
         std::ranges::any_of(kTextOptions, [&](auto& option) { return option.first == name; });
}

Result<Control> read_control(const Settings& settings) {
  Control control;
  for (const Setting& setting : settings)
    HETQ_TRY(at(setting.place, read_setting(setting.name, setting.value, control)));
  return control;
}

}  // namespace hetq
