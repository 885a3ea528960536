#include "slurmtext/request_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <set>

#include "model/hostlist.hpp"

namespace hetq {
namespace {

template <typename Member>
using Named = std::pair<std::string_view, Member Request::*>;

constexpr auto kGpuFlags = std::to_array<Named<GresAsks>>({
    {"gpus", &Request::gpus},
    {"gpus-per-node", &Request::gpus_per_node},
    {"gpus-per-socket", &Request::gpus_per_socket},
    {"gpus-per-task", &Request::gpus_per_task},
});
constexpr auto kCountFlags = std::to_array<Named<std::optional<int>>>({
    {"ntasks", &Request::tasks},
    {"ntasks-per-node", &Request::tasks_per_node},
    {"ntasks-per-gpu", &Request::tasks_per_gpu},
    {"cpus-per-task", &Request::cpus_per_task},
    {"cpus-per-gpu", &Request::cpus_per_gpu},
    {"mincpus", &Request::min_cpus},
    {"sockets-per-node", &Request::sockets_per_node},
    {"threads-per-core", &Request::threads_per_core},
});
constexpr auto kMemoryFlags = std::to_array<Named<std::optional<Bytes>>>({
    {"mem", &Request::memory},
    {"mem-per-cpu", &Request::memory_per_cpu},
    {"mem-per-gpu", &Request::memory_per_gpu},
});
constexpr auto kTimeFlags = std::to_array<Named<std::optional<Duration>>>({
    {"time", &Request::time_limit},
    {"time-min", &Request::min_time},
});
constexpr auto kTextFlags = std::to_array<Named<std::string>>({
    {"constraint", &Request::constraint},
    {"prefer", &Request::prefer},
    {"account", &Request::account},
    {"qos", &Request::qos},
    {"reservation", &Request::reservation},
});
constexpr auto kHostFlags = std::to_array<Named<Strings>>({
    {"nodelist", &Request::nodelist},
    {"exclude", &Request::exclude},
});
constexpr auto kSwitches = std::to_array<Named<bool>>({
    {"exclusive", &Request::exclusive},
    {"overcommit", &Request::overcommit},
});

constexpr int64_t kMaxCount = 10'000'000;

template <typename Table>
auto member_for(const Table& table, std::string_view name) {
  const auto* found = std::ranges::find(table, name, &Table::value_type::first);
  return found == table.end() ? nullptr : found->second;
}

/// Slurm lets k, m, g and t multiply counts by powers of 1,024.
std::optional<int64_t> scaled_count(std::string_view text) {
  const size_t power = text.empty() ? 0 : std::string_view("kmgt").find(lower(text).back()) + 1;
  const auto number = to_integer(text.substr(0, text.size() - (power > 0 ? 1 : 0)));
  if (!number || *number < 0 || *number > INT64_MAX >> (10 * power)) return std::nullopt;
  return *number << (10 * power);
}

Result<int> read_count(std::string_view text) {
  const auto count = scaled_count(trim(text));
  if (count && *count >= 1 && *count <= kMaxCount) return static_cast<int>(*count);
  return bad_input(fmt::format("'{}' is not a count", text),
                   fmt::format("Write a whole number from 1 to {}.", kMaxCount));
}

Status read_nodes(std::string_view text, Request& request) {
  const auto [least, most] = cut(cut(text, ':').first, '-');
  if (text.contains(",")) {  // From Slurm 23.02, a list of sizes.
    request.min_nodes = HETQ_TRY(read_count(text.substr(0, text.find_first_of(",-"))));
    request.max_nodes = HETQ_TRY(read_count(text.substr(text.find_last_of(",-") + 1)));
    return {};
  }
  request.min_nodes = HETQ_TRY(read_count(least));
  request.max_nodes = most.empty() ? *request.min_nodes : HETQ_TRY(read_count(most));
  if (request.max_nodes >= request.min_nodes) return {};
  return bad_input(fmt::format("the range {} runs backwards", text),
                   "Write the smaller count first.");
}

/// Moves the GPUs of a GRES list into `gpus`, and returns the rest.
Result<GresAsks> take_gpus(std::string_view text, GresAsks& gpus, Request& request) {
  GresAsks others;
  gpus.clear();
  for (const GresAsk& ask : HETQ_TRY(parse_gres(text))) {
    const auto [name, type] = cut(ask.type, ':');
    if (name == "gpu" && ask.count > kMaxCount)
      return Failure(read_count(std::to_string(ask.count)).error());
    if (name == "gpu" && ask.count == 0) request.no_gpus = true;
    if (ask.count == 0) continue;
    if (name != "gpu") {
      others.push_back(ask);
      continue;
    }
    std::erase_if(gpus, [&, type = type](const GresAsk& earlier) { return earlier.type == type; });
    gpus.push_back({std::string(type), ask.count});
  }
  return others;
}

Status read_gpus(std::string_view text, GresAsks& gpus, Request& request) {
  Strings items = split_list(text);
  for (std::string& item : items) {
    // Slurm would look for a type of that name, and find none.
    const bool bad_number =
        item.find_first_not_of("0123456789.-") == std::string::npos && !scaled_count(item);
    item.insert(0, bad_number ? ":" : "gpu:");
  }
  if (take_gpus(join(items, ","), gpus, request)) return {};
  return bad_input(fmt::format("'{}' is not a number of GPUs", text),
                   "Write a count, or type:count, such as 2 or a100:2.");
}

Status read_hosts(const std::string& value, bool is_path, Strings& hosts,
                  const FileReader& read_file) {
  if (is_path && !read_file)
    return bad_input(fmt::format("'{}' is not a host list", value), "Name the nodes themselves.");
  Strings names = HETQ_TRY(expand_hosts(is_path ? HETQ_TRY(read_file(value)) : value));
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  hosts = std::move(names);
  return {};
}

/// From Slurm 23.11: "cpu=4,gres/gpu=1".
Status read_tres_per_task(std::string_view text, Request& request) {
  for (const std::string& item : split_list(text)) {
    if (item.starts_with("cpu"))
      request.cpus_per_task = HETQ_TRY(read_count(item.substr(std::min<size_t>(4, item.size()))));
    if (item.starts_with("gres/gpu")) HETQ_TRY(take_gpus(item, request.gpus_per_task, request));
  }
  return {};
}

Status read_special(const Setting& setting, Request& request, const FileReader& read_file) {
  const std::string& name = setting.name;
  const std::string& value = setting.value;
  if (name == "nodes") return read_nodes(value, request);
  if (name == "nodefile") return read_hosts(value, true, request.nodelist, read_file);
  if (name == "tres-per-task") return read_tres_per_task(value, request);
  if (name == "partition") request.partitions = split_list(value);
  if (name == "tasks-per-node") request.tasks_per_node = HETQ_TRY(read_count(value));
  if (name == "share-gpu") request.gpu_share = HETQ_TRY(parse_memory(value));
  if (name == "hint" && value.contains("nomultithread")) request.threads_per_core = 1;
  if (name == "gres") {
    request.other_gres =
        HETQ_TRY(take_gpus(lower(value) == "none" ? "" : value, request.gres_gpus, request));
  }
  if (name == "choose") {
    const std::string word = lower(value);
    if (word != "as-asked" && word != "soonest")
      return bad_input(fmt::format("'{}' is not a way to choose", value),
                       "Write soonest, or as-asked to offer the job every model that fits.");
    request.choice = word == "soonest" ? Choice::kSoonest : Choice::kAsAsked;
  }
  if (name == "open-mode" && !lower(value).starts_with('a') && !lower(value).starts_with('t')) {
    return bad_input(fmt::format("'{}' is not a mode", value), "Write append or truncate.");
  }
  return {};
}

Status read_setting(const Setting& setting, Request& request, const FileReader& read_file) {
  const std::string& value = setting.value;
  if (const auto gpus = member_for(kGpuFlags, setting.name))
    return read_gpus(value, request.*gpus, request);
  if (const auto count = member_for(kCountFlags, setting.name))
    request.*count = HETQ_TRY(read_count(value));
  if (const auto size = member_for(kMemoryFlags, setting.name))
    request.*size = HETQ_TRY(parse_memory(value));
  if (const auto time = member_for(kTimeFlags, setting.name))
    request.*time = HETQ_TRY(parse_time_limit(value));
  if (const auto text = member_for(kTextFlags, setting.name)) request.*text = value;
  if (const auto on = member_for(kSwitches, setting.name)) request.*on = true;
  if (const auto hosts = member_for(kHostFlags, setting.name)) {
    return read_hosts(value, value.contains("/"), request.*hosts, read_file);
  }
  return read_special(setting, request, read_file);
}

/// One way of counting memory wins over another only if that came from the environment.
Status keep_one_memory_option(const Settings& settings, Request& request) {
  std::vector<const Setting*> written;
  for (const auto& flag : kMemoryFlags) {
    if (const Setting* setting = find_setting(settings, flag.first)) written.push_back(setting);
  }
  const auto from_environment = [](const Setting* s) { return s->source == Source::kEnvironment; };
  if (!std::ranges::all_of(written, from_environment)) {
    for (const auto& [name, member] : kMemoryFlags) {
      const Setting* setting = find_setting(settings, name);
      if (setting != nullptr && from_environment(setting)) (request.*member).reset();
    }
    std::erase_if(written, from_environment);
  }
  if (written.size() < 2) return {};
  return at(
      written[1]->place,
      bad_input(fmt::format("--{} and --{} exclude each other", written[1]->name, written[0]->name),
                fmt::format("Keep this one, or the one at {}.", written[0]->place)));
}

std::string asks_text(const GresAsks& asks, std::string_view prefix) {
  Strings items;
  for (const GresAsk& ask : asks) {
    items.push_back(
        fmt::format("{}{}{}{}", prefix, ask.type, ask.type.empty() ? "" : ":", ask.count));
  }
  return join(items, ",");
}

}  // namespace

Result<GresAsks> parse_gres(std::string_view text) {
  GresAsks asks;
  for (const std::string& whole : split_list(text)) {
    std::string item(cut(whole, '(').first);
    if (item.empty() || item == "N/A") continue;
    if (item.starts_with("gres:") || item.starts_with("gres/")) item.erase(0, 5);
    std::ranges::replace(item, '=', ':');
    std::vector<std::string_view> parts = split(item, ':');
    std::erase(parts, "no_consume");
    const auto count = parts.size() > 1 ? scaled_count(parts.back()) : std::nullopt;
    if (count) parts.pop_back();
    // GresUsed writes an untyped GPU as gpu:(null):2.
    if (whole.contains(":(null)")) {
      asks.push_back(
          {item.substr(0, item.size() - 1),
           scaled_count(cut(cut(cut(whole, ')').second, ':').second, '(').first).value_or(0)});
      continue;
    }
    if (parts.empty() || parts.size() > 2 || contains(parts, "")) {
      return bad_input(fmt::format("'{}' is not a generic resource", whole),
                       "Write name:count or name:type:count, such as gpu:2 or gpu:a100:2.");
    }
    asks.push_back({fmt::format("{}", fmt::join(parts, ":")), count.value_or(1)});
  }
  return asks;
}

Result<Request> read_request(const Settings& settings, const FileReader& read_file) {
  Request request;
  HostBudget budget;
  for (const Setting& setting : settings) {
    if (setting.known) HETQ_TRY(at(setting.place, read_setting(setting, request, read_file)));
    if (setting.name == "exclude" || setting.name == "nodelist" || setting.name == "nodefile")
      HETQ_TRY(at(setting.place, budget.spend(request.exclude.size() + request.nodelist.size())));
  }
  HETQ_TRY(keep_one_memory_option(settings, request));
  if (request.account.contains(",")) {
    return at(find_setting(settings, "account")->place,
              bad_input("a job has one account", "Give one of them."));
  }
  request.no_gpus &= !request.wants_gpus();
  return request;
}

Strings request_flags(const Request& request) {
  Strings flags;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) flags.push_back(fmt::format("--{}={}", name, value));
  };
  for (const auto& [name, member] : kGpuFlags) add(name, asks_text(request.*member, ""));
  add("gres", join(split_list(asks_text(request.gres_gpus, "gpu:") + "," +
                              asks_text(request.other_gres, "")),
                   ","));
  if (request.no_gpus) add("gpus", "0");
  if (request.gpu_share) add("share-gpu", memory_flag(*request.gpu_share));
  if (request.choice) add("choose", request.choice == Choice::kSoonest ? "soonest" : "as-asked");
  if (request.min_nodes) {
    add("nodes",
        request.min_nodes == request.max_nodes
            ? std::to_string(*request.min_nodes)
            : fmt::format("{}-{}", *request.min_nodes, request.max_nodes.value_or(kMaxCount)));
  }
  for (const auto& [name, member] : kCountFlags) {
    if (request.*member) add(name, std::to_string(*(request.*member)));
  }
  for (const auto& [name, member] : kMemoryFlags) {
    if (request.*member) add(name, memory_flag(*(request.*member)));
  }
  for (const auto& [name, member] : kTimeFlags) {
    if (request.*member) add(name, duration_flag(*(request.*member)));
  }
  add("partition", join(request.partitions, ","));
  for (const auto& [name, member] : kTextFlags) add(name, request.*member);
  for (const auto& [name, member] : kHostFlags) add(name, fold_hosts(request.*member));
  for (const auto& [name, member] : kSwitches) {
    if (request.*member) flags.push_back(fmt::format("--{}", name));
  }
  return flags;
}

Strings changed_flags(const Request& from, const Request& to) {
  const Strings before = request_flags(from);
  const Strings after = request_flags(to);
  Strings changes;
  for (const std::string& flag : after) {
    if (!contains(before, flag)) changes.push_back(flag);
  }
  for (const std::string& flag : before) {
    const std::string_view name = cut(flag, '=').first;
    if (std::ranges::none_of(after, [&](auto& kept) { return cut(kept, '=').first == name; })) {
      changes.push_back(fmt::format("{}=", name));
    }
  }
  return changes;
}

}  // namespace hetq
