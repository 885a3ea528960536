#include "slurmtext/slurm_conf.hpp"

#include <fmt/format.h>

#include <deque>

#include "slurmtext/cluster_text.hpp"

namespace hetq {
namespace {

constexpr int kMaxIncludes = 1000;
constexpr int kMaxIncludeDepth = 16;
constexpr size_t kMaxKeys = 1000;
constexpr size_t kMaxSettings = 5'000'000;
constexpr size_t kMaxBytesInAll = size_t{32} << 20;

std::string_view without_comment(std::string_view line) {
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '#' && (i == 0 || line[i - 1] != '\\')) return line.substr(0, i);
  }
  return line;
}

/// Slurm allows spaces around "=", and quotes around a value that has spaces.
Status add_settings(std::string_view line, Record& record) {
  for (line = trim(line); !line.empty(); line = trim(line)) {
    const auto [before, after] = cut(line, '=');
    const std::string_view key = trim(before);
    if (before.size() == line.size() || key.empty() || std::ranges::any_of(key, is_space)) {
      return bad_input(fmt::format("'{}' is not of the form Key=Value", key.substr(0, 60)),
                       "Correct the line, or start it with # to make it a comment.");
    }
    line = trim(after);
    if (line.starts_with('"')) {
      const auto [quoted, rest] = cut(line.substr(1), '"');
      record.fields.emplace_back(key, quoted);
      line = rest;
    } else {
      const std::string_view value(line.begin(), std::ranges::find_if(line, is_space));
      record.fields.emplace_back(key, value);
      line.remove_prefix(value.size());
    }
  }
  return {};
}

/// In slurm.conf, a key's last value counts.
Status override_fields(Record& record, const Record& later) {
  for (const auto& field : later.fields) {
    std::erase_if(record.fields, [&](const auto& old) { return same_key(old.first, field.first); });
    record.fields.push_back(field);
    if (record.fields.size() > kMaxKeys) {
      return bad_input(fmt::format("there are more than {} different keys", kMaxKeys),
                       "Check that this is a slurm.conf.");
    }
  }
  record.file = later.file;
  record.line = later.line;
  return {};
}

class ConfReader {
 public:
  /// Given `lines`, it only lists them there.
  explicit ConfReader(const FileReader& read_file, std::vector<ConfLine>* lines = nullptr)
      : read_file_(read_file), lines_(lines) {}

  // NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxIncludeDepth.
  Status read(const std::string& path, int depth) {
    if (depth > kMaxIncludeDepth || ++files_ > kMaxIncludes) {
      return bad_input(fmt::format("Include lines nest over {} deep or name over {} files",
                                   kMaxIncludeDepth, kMaxIncludes),
                       "Check that no file includes itself.");
    }
    const std::string_view file = texts_.emplace_back(path);
    const std::string text = HETQ_TRY(read_file_(path));
    bytes_ += text.size();
    if (bytes_ > kMaxBytesInAll) {
      return bad_input(fmt::format("the files together are over {} MiB", kMaxBytesInAll >> 20),
                       "Check that each is included only once.");
    }
    std::string joined;
    size_t number = 0;
    for (const std::string_view raw : split(without_bom(text), '\n')) {
      ++number;
      const std::string_view content = trim(without_comment(raw));
      if (trim(raw).contains("\r") || content.contains("\u00A0")) {
        return at(fmt::format("{}:{}", file, number),
                  blame_lookalike({.cause = "Slurm cannot read this line"}, raw));
      }
      // The indentation of a continued line may be all that parts two fields.
      joined += joined.empty() || content.empty() ? content
                                                  : std::string_view(raw.begin(), content.end());
      if (joined.ends_with('\\')) {
        joined.pop_back();
        continue;
      }
      if (joined.empty()) continue;
      Record record{.file = file, .line = number};
      const std::string_view line = texts_.emplace_back(std::exchange(joined, ""));
      const bool includes =
          line.size() > 7 && same_key(line.substr(0, 7), "Include") && is_space(line[7]);
      HETQ_TRY(at(record.place(), includes
                                      ? read(included_path(trim(line.substr(7)), path), depth + 1)
                                      : add_line(line, record)));
    }
    return {};
  }

  [[nodiscard]] const ClusterRecords& records() const { return records_; }

 private:
  [[nodiscard]] std::string included_path(std::string_view name, const std::string& from) const {
    std::string path(name);
    if (const size_t mark = path.find("%c"); mark != std::string::npos) {
      path.replace(mark, 2, lower(records_.config.get("ClusterName")));
    }
    const std::string folder = from.substr(0, from.rfind('/') + 1);
    if (!path.starts_with('/')) return folder + path;
    // In a copy of the configuration, the file lies beside the one that names it.
    std::string beside = folder + path.substr(path.rfind('/') + 1);
    return !read_file_(path) && read_file_(beside) ? beside : path;
  }

  Status add_line(std::string_view line, Record record) {
    if (lines_ != nullptr) {
      SlurmSettings settings = HETQ_TRY(parse_settings(line));
      lines_->push_back({record.place(), std::move(settings)});
      return {};
    }
    const std::string_view kind = trim(cut(line, '=').first);
    std::vector<Record>* list = nullptr;
    if (same_key(kind, "NodeName")) list = &records_.nodes;
    if (same_key(kind, "PartitionName")) list = &records_.partitions;
    if (same_key(kind, "NodeSet")) list = &records_.node_sets;
    if (same_key(kind, "DownNodes")) list = &records_.down_nodes;
    // The values of other settings may have spaces, and hetq reads only a few of them.
    if (Status added = add_settings(line, record);
        !added && (list != nullptr || record.fields.empty())) {
      return added;
    }
    if (list == nullptr && !(record.get("RealMemory").empty() && record.get("Gres").empty())) {
      return bad_input("this line describes nodes, but names none", "Start it with NodeName=.");
    }
    Record& defaults = list == nullptr ? records_.config : defaults_[list];
    settings_ += defaults.fields.size() + record.fields.size();
    if (settings_ > kMaxSettings) {
      return bad_input(
          fmt::format("the lines and their defaults come to more than {} settings", kMaxSettings),
          "Check that this is a slurm.conf.");
    }
    if (list == nullptr || same_key(record.get(kind), "DEFAULT"))
      return override_fields(defaults, record);
    Record complete = defaults;
    HETQ_TRY(override_fields(complete, record));
    list->push_back(std::move(complete));
    return {};
  }

  const FileReader& read_file_;
  std::vector<ConfLine>* lines_;
  std::deque<std::string> texts_;  ///< What the records point into.
  ClusterRecords records_{.configured = true, .keep_settings = true};
  std::map<const std::vector<Record>*, Record> defaults_;
  int files_ = 0;
  size_t bytes_ = 0;
  size_t settings_ = 0;
};

}  // namespace

Result<Cluster> read_slurm_conf(const std::string& path, const FileReader& read_file) {
  ConfReader reader(read_file);
  HETQ_TRY(reader.read(path, 0));
  if (reader.records().nodes.empty()) {
    return at(path, bad_input("it defines no nodes", "Give a slurm.conf with NodeName= lines."));
  }
  return read_cluster(reader.records());
}

Result<std::vector<ConfLine>> read_conf_lines(const std::string& path,
                                              const FileReader& read_file) {
  std::vector<ConfLine> lines;
  HETQ_TRY(ConfReader(read_file, &lines).read(path, 0));
  return lines;
}

Result<SlurmSettings> parse_settings(std::string_view line) {
  Record record;
  HETQ_TRY(add_settings(line, record));
  return SlurmSettings(record.fields.begin(), record.fields.end());
}

}  // namespace hetq
