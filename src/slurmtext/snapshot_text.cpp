#include "slurmtext/snapshot_text.hpp"

#include <fmt/format.h>

#include "slurmtext/job_fields.hpp"
#include "slurmtext/record.hpp"
#include "slurmtext/trace.hpp"

namespace hetq {
namespace {

constexpr auto kUserKeys = std::to_array<std::string_view>({"UserId", "Users", "User"});
constexpr auto kKeysNamedAfterUsers = std::to_array<std::string_view>(
    {"Account", "Accounts", "AllowAccounts", "DenyAccounts", "ParentName", "Par Name", "Groups",
     "AllowGroups", "QOS", "QoS", "AllowQos", "DenyQos", "Name", "Reservation", "ReservationName"});
constexpr auto kFreeTextKeys = std::to_array<std::string_view>(
    {"Comment", "Extra", "Owner", "MCS_label", "WorkDir", "StdOut", "StdErr"});

class Pseudonyms {
 public:
  /// What a field is to hold instead; nothing if it is to go.
  std::optional<std::string> of_field(std::string_view key, std::string_view value) {
    if (contains(kFreeTextKeys, key)) return std::nullopt;
    if (value.empty() || is_nothing(value)) return std::string(value);
    if (key == "JobName") return numbered(jobs_, "job", value);
    const bool is_user = contains(kUserKeys, key);
    if (!is_user && !contains(kKeysNamedAfterUsers, key)) return std::string(value);
    Strings items;
    for (const std::string_view item : split(value, ',')) {
      // sshare indents, a reservation denies with a minus, and scontrol adds the user's number.
      const size_t lead = std::min(item.find_first_not_of(" -"), item.size());
      const std::string_view name = cut(item.substr(lead), '(').first;
      const bool renamed = is_user || (users_.contains(name) && name != "root");
      items.push_back(renamed ? std::string(item.substr(0, lead)) + numbered(users_, "user", name)
                              : std::string(item));
    }
    return join(items, ",");
  }

 private:
  using Numbers = std::map<std::string, size_t, std::less<>>;

  static std::string numbered(Numbers& numbers, std::string_view kind, std::string_view name) {
    return fmt::format("{}{}", kind,
                       numbers.try_emplace(std::string(name), numbers.size() + 1).first->second);
  }

  Numbers users_;
  Numbers jobs_;
};

std::string renamed_records(std::string_view text, std::string_view first_key, Pseudonyms& names) {
  const bool are_jobs = first_key == "JobId";
  std::string out;
  visit_scontrol(text, first_key, "", [&](const Record& record) {
    Strings fields;
    for (const auto& [key, value] : record.fields) {
      // Free text may look like further keys, so of a job only those that hetq reads are kept.
      if (are_jobs && std::ranges::find(job_field_names(), key, &FieldNames::scontrol) ==
                          job_field_names().end())
        continue;
      const auto renamed = !are_jobs && key == "Reason" ? "withheld" : names.of_field(key, value);
      if (renamed) fields.push_back(fmt::format("{}={}", key, *renamed));
      // Nothing that hetq reads follows these, and they may hold anything.
      if (!are_jobs && (key == "Reason" || key == "Comment" || key == "Extra")) break;
    }
    out += join(fields, " ") + "\n";
  });
  return out;
}

std::string renamed_table(std::string_view text, Pseudonyms& names) {
  const auto lines = split(trim(text), '\n');
  const auto titles = split(trim(lines[0]), '|');
  std::string out = std::string(lines[0]) + "\n";
  for (size_t line = 1; line < lines.size(); ++line) {
    Strings cells;
    for (const std::string_view cell : split(lines[line], '|'))
      cells.push_back(
          names.of_field(titles[std::min(cells.size(), titles.size() - 1)], cell).value_or(""));
    out += join(cells, "|") + "\n";
  }
  return out;
}

std::string without_users(std::string_view config) {
  std::string out;
  for (const std::string_view line : split(trim(config), '\n')) {
    const auto [key, value] = cut(line, '=');
    if (!trim(key).ends_with("User") && !value.contains("/home/")) out += std::string(line) + "\n";
  }
  return out;
}

Result<std::string> renamed_history(const std::string& text, Pseudonyms& names) {
  std::vector<Job> jobs = HETQ_TRY(read_trace(text, saved::kHistory)).jobs;
  for (Job& job : jobs) {
    job.name = *names.of_field("JobName", job.name);
    job.user = *names.of_field("User", job.user);
    job.account = *names.of_field("Account", job.account);
    Request request = *job.request;
    request.qos = *names.of_field("QOS", request.qos);
    if (request.qos != job.request->qos)
      job.request = std::make_shared<const Request>(std::move(request));
  }
  return trace_text(jobs);
}

Result<Snapshot> renamed(const Snapshot& snapshot, Pseudonyms& names) {
  const std::map<std::string_view, std::string_view> first_keys = {
      {saved::kNodes, "NodeName"},
      {saved::kPartitions, "PartitionName"},
      {saved::kJobs, "JobId"},
      {saved::kReservations, "ReservationName"}};
  Snapshot out;
  for (const auto& [file, text] : snapshot) {
    if (file == saved::kSpeeds || trim(text).empty()) continue;
    if (first_keys.contains(file)) {
      out[file] = renamed_records(text, first_keys.at(file), names);
    } else if (file == saved::kHistory) {
      out[file] = HETQ_TRY(renamed_history(text, names));
    } else if (file == saved::kQos || file == saved::kAssociations || file == saved::kUsage) {
      out[file] = renamed_table(text, names);
    } else {
      out[file] = file == saved::kConfig ? without_users(text) : text;
    }
  }
  return out;
}

}  // namespace

Status check_snapshot_version(std::string_view text) {
  if (trim(text).empty() || trim(without_bom(text)) == trim(kSnapshotVersion)) return {};
  return bad_input(
      fmt::format("'{}' is not a version that this hetq reads", trim(text).substr(0, 40)),
      "Upgrade hetq.");
}

Status anonymise(Snapshot& snapshot) {
  Pseudonyms names;
  // The first pass meets every user, so that the second knows what is named after one.
  HETQ_TRY(renamed(snapshot, names));
  snapshot = HETQ_TRY(renamed(snapshot, names));
  return {};
}

}  // namespace hetq
