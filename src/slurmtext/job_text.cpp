#include "slurmtext/job_text.hpp"

#include <fmt/format.h>

#include "slurmtext/job_fields.hpp"
#include "slurmtext/record.hpp"

namespace hetq {
namespace {

void visit_marked(std::string_view text, std::string_view mark, std::string_view FieldNames::* name,
                  const std::function<void(JobFields&)>& visit) {
  while (true) {
    JobFields fields;
    for (const FieldNames& names : job_field_names()) {
      if ((names.*name).empty()) continue;
      const size_t end = text.find(mark);
      if (end == std::string_view::npos) return;
      fields[names.field] = trim(text.substr(0, end));
      text.remove_prefix(end + mark.size());
    }
    visit(fields);
  }
}

std::vector<Job> read_marked(std::string_view text, std::string_view mark,
                             std::string_view FieldNames::* name) {
  std::vector<Job> jobs;
  JobReader reader(false);
  visit_marked(text, mark, name,
               [&](const JobFields& fields) { jobs.push_back(reader.read(fields)); });
  return jobs;
}

std::string format_of(std::string_view FieldNames::* name, const std::string& suffix) {
  Strings names;
  for (const FieldNames& each : job_field_names()) {
    if (!(each.*name).empty()) names.push_back(std::string(each.*name) + suffix);
  }
  return join(names, ",");
}

}  // namespace

std::string JobQuery::squeue_format() const { return format_of(&FieldNames::squeue, ":" + mark); }

std::string JobQuery::sacct_format() { return format_of(&FieldNames::sacct, ""); }

std::vector<Job> JobQuery::read_squeue(std::string_view text) const {
  return read_marked(text, mark, &FieldNames::squeue);
}

std::vector<Job> JobQuery::read_sacct(std::string_view text) const {
  return read_marked(text, mark, &FieldNames::sacct);
}

std::string JobQuery::as_scontrol(std::string_view squeue_text) const {
  using enum JobField;
  std::string out;
  visit_marked(squeue_text, mark, &FieldNames::squeue, [&](JobFields& fields) {
    const auto [array, tasks] = cut(fields[kId], '_');
    fields[kArrayJob] = tasks.empty() ? "" : array;
    fields[kArrayTask] = tasks.starts_with('[') ? tasks.substr(1, tasks.size() - 2) : tasks;
    const std::string nodes = fmt::format("{0}-{0}", fields[kNodes]);
    if (fields[kState] == "PENDING" && !fields[kNodes].contains("-")) fields[kNodes] = nodes;
    Strings words;
    for (const FieldNames& names : job_field_names()) {
      std::string value = printable(fields[names.field]);
      if (value.contains("=")) std::ranges::replace(value, ' ', '_');
      if (!names.scontrol.empty() && !value.empty())
        words.push_back(fmt::format("{}={}", names.scontrol, value));
    }
    out += join(words, " ") + "\n";
  });
  return out;
}

std::optional<std::pair<JobId, std::string>> accepted_job(std::string_view out) {
  constexpr std::string_view kLead = "Submitted batch job ";
  for (std::string_view line : split(out.substr(0, out.rfind('\n') + 1), '\n')) {
    if (line.starts_with(kLead)) line.remove_prefix(kLead.size());
    const size_t end = std::min(line.find_first_of("; "), line.size());
    const std::string_view rest = line.substr(end);
    if (!to_integer(line.substr(0, end)) ||
        (rest.starts_with(' ') && !rest.starts_with(" on cluster ")))
      continue;
    return std::pair(JobId(std::string(line.substr(0, end))),
                     std::string(rest.substr(rest.empty() ? 0 : rest.find_last_of("; ") + 1)));
  }
  return std::nullopt;
}

std::vector<Job> read_scontrol_jobs(std::string_view text) {
  constexpr size_t kUsualRecordBytes = 1000;
  std::unordered_map<std::string_view, JobField> keys;
  for (const FieldNames& names : job_field_names()) keys.emplace(names.scontrol, names.field);
  // Records mostly have the same keys in the same order, which saves looking them up.
  std::vector<std::pair<std::string_view, std::optional<JobField>>> usual;
  std::vector<Job> jobs;
  jobs.reserve(text.size() / kUsualRecordBytes);
  JobReader reader(true);
  visit_scontrol(text, "JobId", "", [&](const Record& record) {
    JobFields fields;
    usual.resize(std::max(usual.size(), record.fields.size()));
    for (size_t i = record.fields.size(); i-- > 0;) {
      const auto& [key, value] = record.fields[i];
      if (usual[i].first != key) {
        const auto known = keys.find(key);
        usual[i] = {key, known != keys.end() ? std::optional(known->second) : std::nullopt};
      }
      if (usual[i].second) fields[*usual[i].second] = value;
    }
    jobs.push_back(reader.read(fields));
  });
  return jobs;
}

std::optional<Time> parse_time(std::string_view text) {
  namespace chrono = std::chrono;
  text = trim(without_bom(text));
  if (const auto seconds = to_integer(text)) {
    return *seconds > 0 && *seconds < int64_t{1} << 40 ? std::optional(Time(Duration(*seconds)))
                                                       : std::nullopt;
  }
  constexpr size_t kLength = std::string_view("2027-01-02T06:44:17").size();
  if (text.size() < kLength && text.size() != kLength - std::string_view(":17").size())
    return std::nullopt;
  const auto part = [&](size_t first, size_t length) {
    return static_cast<int>(
        to_integer(text.substr(std::min(first, text.size()), length)).value_or(0));
  };
  const auto date = chrono::year(part(0, 4)) / part(5, 2) / part(8, 2);
  if (!date.ok()) return std::nullopt;
  Duration offset{0};
  if (text.size() > kLength + 2 && (text[kLength] == '+' || text[kLength] == '-')) {
    offset = chrono::hours(part(kLength + 1, 2)) +
             chrono::minutes(text.size() > kLength + 4 ? part(text.size() - 2, 2) : 0);
    if (text[kLength] == '-') offset = -offset;
  }
  return chrono::sys_days(date) + chrono::hours(part(11, 2)) + chrono::minutes(part(14, 2)) +
         Duration(part(17, 2)) - offset;
}

}  // namespace hetq
