#include "slurmtext/trace.hpp"

#include <fmt/format.h>

#include <map>

#include "slurmtext/bare_sacct.hpp"
#include "slurmtext/job_fields.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/record.hpp"
#include "slurmtext/sheet_times.hpp"

namespace hetq {
namespace {

using enum JobField;

constexpr std::array kTimeFields = {kSubmit, kStart, kEnd};
constexpr Duration kLongestRun = std::chrono::years(10);
constexpr std::string_view kSaveAdvice =
    "Save one with: sacct -aXP -S now-30days -o JobID,JobName,User,Account,Partition,Submit,Start,"
    "End,State,Timelimit,NNodes,NCPUS,ReqTRES,AllocTRES,NodeList,Constraints";

class SacctReader {
 public:
  explicit SacctReader(Table table)
      : table_(std::move(table)),
        elapsed_(table_.column("Elapsed")),
        seconds_(table_.column("ElapsedRaw")),
        minutes_(table_.column("TimelimitRaw")) {
    for (const FieldNames& names : job_field_names()) take(names.field, names.sacct);
    for (const auto& [field, name] : {std::pair(kCpus, "AllocCPUS"),
                                      {kCpus, "ReqCPUS"},
                                      {kNodes, "AllocNodes"},
                                      {kNodes, "ReqNodes"},
                                      {kJobGres, "AllocGRES"}}) {
      take(field, name);
    }
    for (const char* name : {"JobName", "Constraints"}) {
      if (const auto column = table_.column(name)) table_.let_overflow(*column);
    }
  }

  Result<Trace> read() {
    trace_.has_starts = columns_.contains(kStart);
    if (!elapsed_ && !seconds_ && !(trace_.has_starts && columns_.contains(kEnd))) {
      return at(table_.place(),
                bad_input("the header gives no run time", "Add Start and End, or Elapsed."));
    }
    std::vector<size_t> times;
    for (const JobField field : kTimeFields) {
      if (columns_.contains(field)) times.push_back(columns_[field]);
    }
    style_ = HETQ_TRY(time_style_of(table_, times));
    while (table_.next()) {
      if (const Status added = add_row(); !added)
        trace_.unreadable.push_back({table_.line(), added.error().cause});
    }
    return std::move(trace_);
  }

 private:
  void take(JobField field, std::string_view name) {
    if (const auto column = name.empty() ? std::nullopt : table_.column(name))
      columns_.try_emplace(field, *column);
  }

  static Failure not_a(std::string_view kind, std::string_view text) {
    return bad_input(fmt::format("'{}' is not {}", text.substr(0, 40), kind), "");
  }

  /// Nothing for a job that has not ended.
  Result<std::optional<Duration>> length_of(const JobFields& fields, const Job& job) const {
    const auto end = parse_time(fields.get(kEnd));
    if (job.started && end) return *end - *job.started;
    if (!elapsed_ && !seconds_) return std::nullopt;
    const std::string_view text = table_.cell(seconds_ ? seconds_ : elapsed_);
    if (const auto seconds = to_integer(text); seconds && seconds_) return Duration(*seconds);
    if (const auto length = parse_duration(text); length && !seconds_ && text.contains(":"))
      return *length;
    return not_a(seconds_ ? "a number of seconds" : "a run time such as 01:30:00", text);
  }

  /// A spreadsheet may have made "12.0" of a job's number, but a step follows its job or has no
  /// owner.
  bool is_step(JobFields& fields) {
    const auto [job, step] = cut(fields[fields[kId].empty() ? kRawId : kId], '.');
    const bool follows = std::exchange(last_job_, job) == job;
    if (step != "0") return !step.empty();
    return follows || (columns_.contains(kUser) && fields[kUser].empty());
  }

  Status add_row() {
    if (!table_.complete()) return bad_input("its cells do not match the header's", "");
    JobFields fields;
    for (const auto& [field, column] : columns_) fields[field] = table_.cell(column);
    if (is_step(fields)) return {};
    std::array<std::string, kTimeFields.size()> seconds;
    for (size_t i = 0; i < seconds.size(); ++i) {
      if (const auto time = sheet_time(fields[kTimeFields[i]], style_))
        fields[kTimeFields[i]] = seconds[i] = std::to_string(time->time_since_epoch().count());
    }
    if (fields[kState].empty()) fields[kState] = "COMPLETED";
    Job job = reader_.read(fields);
    for (const auto& [field, time] :
         {std::pair(kSubmit, job.submitted), {kStart, job.started}, {kEnd, job.ended}}) {
      const bool needed = field == kSubmit || (job.finished() && !fields.get(field).empty());
      if (needed && !time) return not_a("a time such as 2027-01-31T16:00:00", fields[field]);
    }
    const auto length = HETQ_TRY(length_of(fields, job));
    const bool ran = trace_.has_starts ? job.started.has_value()
                                       : length > Duration(0) || job.state == "COMPLETED";
    const bool given_nothing = fields[kNodeList] == "None assigned";
    if (!job.finished() || !length || !ran || given_nothing) {
      ++trace_.unfinished;
      return {};
    }
    if (*length < Duration(0) || *length > kLongestRun)
      return bad_input("it ends before it starts, or runs for over ten years", "");
    if (!job.started) job.started = job.submitted;
    job.ended = *job.started + *length;
    if (job.id.text().empty()) job.id = JobId(std::to_string(table_.line()));
    if (const auto minutes = to_integer(table_.cell(minutes_)); minutes && !job.time_limit)
      job.time_limit = std::chrono::minutes(std::clamp<int64_t>(*minutes, 0, INT32_MAX));
    if (job.time_limit == Duration(0)) job.time_limit.reset();
    trace_.jobs.push_back(std::move(job));
    return {};
  }

  Table table_;
  std::map<JobField, size_t> columns_;
  const std::optional<size_t> elapsed_;
  const std::optional<size_t> seconds_;
  const std::optional<size_t> minutes_;
  TimeStyle style_ = TimeStyle::kSlurm;
  JobReader reader_{false};
  std::string_view last_job_;
  Trace trace_;
};

/// The leading fields of a line in the Standard Workload Format; -1 stands for unknown.
enum SwfField : size_t {
  kNumber,
  kSubmitted,
  kWaited,
  kRan,
  kUsedCpus,
  kAskedCpus = 7,
  kAskedTime,
  kAskedKibPerCpu,
  kStatus,
  kUserNumber,
  kGroupNumber,
  kProgram,
  kSwfFields,
};
using SwfRow = std::array<int64_t, kSwfFields>;

std::optional<SwfRow> swf_row(std::string_view line) {
  constexpr double kLargest = 1e15;
  SwfRow row{};
  for (int64_t& value : row) {
    line = trim(line);
    const std::string_view word(line.begin(), std::ranges::find_if(line, is_space));
    const auto number = to_number(word);
    if (!number) return std::nullopt;
    value = static_cast<int64_t>(std::clamp(*number, -1.0, kLargest));
    line.remove_prefix(word.size());
  }
  return row;
}

bool is_swf(std::string_view text) {
  constexpr int kMostLooks = 5;
  for (int looks = 0; !text.empty() && looks < kMostLooks; text = cut(text, '\n').second) {
    const std::string_view line = trim(cut(text, '\n').first);
    if (swf_row(line)) return true;
    looks += line.empty() || line.starts_with(';') ? 0 : 1;
  }
  return false;
}

Trace read_swf(std::string_view text) {
  Trace trace;
  std::map<std::pair<int, int64_t>, std::shared_ptr<const Request>> requests;
  Time origin;
  // Files with no Version line have been seen to give memory in other units.
  bool standard = false;
  for (size_t number = 1; !text.empty(); ++number, text = cut(text, '\n').second) {
    const std::string_view line = trim(cut(text, '\n').first);
    if (line.empty()) continue;
    if (line.starts_with(';')) {
      standard |= !property(line.substr(1), "Version", ':').empty();
      origin = parse_time(property(line.substr(1), "UnixStartTime", ':')).value_or(origin);
      continue;
    }
    const auto read = swf_row(line);
    if (!read || Duration((*read)[kRan]) > kLongestRun) {
      trace.unreadable.push_back({number, "it does not start with the 14 numbers of a job"});
      continue;
    }
    const SwfRow& row = *read;
    const auto cpus = static_cast<int>(
        std::min<int64_t>(row[row[kAskedCpus] > 0 ? kAskedCpus : kUsedCpus], 1 << 24));
    if (row[kRan] < 0 || row[kSubmitted] < 0 || cpus <= 0) {
      ++trace.unfinished;
      continue;
    }
    const int64_t mib = std::clamp<int64_t>(standard ? row[kAskedKibPerCpu] / 1024 : 0, 1, 1 << 30);
    auto& request = requests[{cpus, mib}];
    if (!request)
      request = std::make_shared<const Request>(
          Request{.tasks = cpus, .memory_per_cpu = Bytes::mib(mib)});
    Job job{.id = JobId(std::to_string(row[kNumber])),
            .name = row[kProgram] < 0 ? "" : std::to_string(row[kProgram]),
            .user = std::to_string(row[kUserNumber]),
            .account = std::to_string(row[kGroupNumber]),
            .state = row[kStatus] == 0 ? "FAILED" : "COMPLETED",
            .submitted = origin + Duration(row[kSubmitted]),
            .cpus = cpus,
            .request = request};
    job.started = *job.submitted + Duration(std::max<int64_t>(0, row[kWaited]));
    job.ended = *job.started + Duration(row[kRan]);
    if (row[kAskedTime] > 0) job.time_limit = std::min(Duration(row[kAskedTime]), kLongestRun);
    trace.jobs.push_back(std::move(job));
  }
  return trace;
}

/// Stable. A job is large, so each is moved only once.
void sort_by_submission(std::vector<Job>& jobs) {
  if (std::ranges::is_sorted(jobs, {}, &Job::submitted)) return;
  std::vector<std::pair<std::optional<Time>, Job*>> order;
  for (Job& job : jobs) order.emplace_back(job.submitted, &job);
  std::ranges::sort(order);
  std::vector<Job> sorted;
  sorted.reserve(jobs.size());
  for (const auto& each : order) sorted.push_back(std::move(*each.second));
  jobs = std::move(sorted);
}

/// A cell that cannot end its row or column, or be taken for a quoted one.
std::string harmless(std::string_view text) {
  std::string cell(text);
  std::ranges::replace_if(
      cell, [](char c) { return contains(std::string_view("|\"\r\n"), c); }, '_');
  return cell;
}

}  // namespace

Result<Trace> read_trace(std::string_view text, std::string_view file) {
  constexpr auto kKnown = std::to_array<std::string_view>({"Submit"});
  constexpr size_t kLongestLine = size_t{2} << 20;
  if (trim(without_bom(text)).starts_with('{'))
    return at(std::string(file), bad_input("this is JSON, whose layout changes with each Slurm",
                                           std::string(kSaveAdvice)));
  HETQ_TRY(check_lines(text, file, kLongestLine));
  Result<Table> table = Table::open(text, file, kKnown);
  const std::string header = table ? "" : infer_sacct_header(without_bom(text));
  const std::string headed = header.empty() ? "" : header + std::string(without_bom(text));
  if (!header.empty() && !header.contains("Submit"))
    return at(std::string(file), bad_input("it has no header, and no column of submission times",
                                           std::string(kSaveAdvice)));
  if (!header.empty()) table = Table::open(headed, file, kKnown);
  if (!table && !is_swf(without_bom(text))) {
    if (table.error().remedy.empty()) table.error().remedy = kSaveAdvice;
    return Failure(text.contains("\n") ? table.error() : blame_lookalike(table.error(), text));
  }
  Trace trace =
      table ? HETQ_TRY(SacctReader(std::move(*table)).read()) : read_swf(without_bom(text));
  for (BadRow& row : trace.unreadable) row.line -= header.empty() ? 0 : 1;
  sort_by_submission(trace.jobs);
  return trace;
}

std::string trace_text(const std::vector<Job>& jobs) {
  std::string text =
      "JobID|JobIDRaw|JobName|User|Account|Partition|QOS|Submit|Start|End|State|Timelimit|NNodes|"
      "NCPUS|ReqTRES|AllocTRES|NodeList|Constraints\n";
  const auto seconds = [](std::optional<Time> time) {
    return time.value_or(Time()).time_since_epoch().count();
  };
  for (const Job& job : jobs) {
    const Strings types = job.request->gpu_types();
    const auto gpus = [&](const std::string& type) {
      return fmt::format("gres/gpu{}{}={}", type.empty() ? "" : ":", harmless(type), job.gpus);
    };
    std::string constraint = job.constraint;
    std::ranges::replace_if(constraint, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    text += fmt::format(
        "{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|mem={}M,{}|{}|{}|{}\n", harmless(job.id.text()),
        harmless(job.raw_id), harmless(job.name), harmless(job.user), harmless(job.account),
        harmless(job.partition), harmless(job.request->qos), seconds(job.submitted),
        seconds(job.started), seconds(job.ended), harmless(job.state),
        job.time_limit ? duration_flag(*job.time_limit) : "", job.request->min_nodes.value_or(1),
        job.cpus, job.memory.in_mib(), gpus(types.size() == 1 ? types[0] : ""), gpus(job.gpu),
        harmless(job.nodes), constraint);
  }
  return text;
}

}  // namespace hetq
