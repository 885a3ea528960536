#include "slurmtext/record.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

/// The length of the key that starts `word`, or zero. Values may hold spaces, and only a word
/// such as "CPUs/Task=" starts the next field.
size_t key_length(std::string_view word) {
  if (word.empty() || word[0] < 'A' || word[0] > 'Z') return 0;
  for (size_t i = 1; i < word.size(); ++i) {
    const char c = word[i];
    if (c == '=') return i;
    if (!is_letter(c) && c != '_' && c != '/' && c != ':') break;
  }
  return 0;
}

void add_fields(std::string_view line, Record& record) {
  bool open = false;
  for (size_t first = 0; first < line.size();) {
    const size_t end = std::min(line.find(' ', first), line.size());
    const std::string_view word = line.substr(first, end - first);
    if (const size_t length = key_length(word); length > 0) {
      record.fields.emplace_back(word.substr(0, length), word.substr(length + 1));
      open = true;
    } else if (open && !word.empty()) {
      std::string_view& value = record.fields.back().second;
      value = std::string_view(value.begin(), word.end());
    }
    first = end + 1;
  }
}

}  // namespace

std::string_view Record::get(std::string_view key) const {
  for (const auto& [name, value] : fields) {
    if (same_key(name, key)) return is_nothing(value) ? "" : value;
  }
  return "";
}

Result<std::optional<int64_t>> Record::number(std::string_view key) const {
  constexpr int64_t kLargest = int64_t{1} << 31;
  const std::string_view value = get(key);
  if (value.empty() || same_key(value, "UNLIMITED") || same_key(value, "INFINITE"))
    return std::nullopt;
  const auto count = to_integer(value);
  if (count && *count >= 0 && *count < kLargest) return count;
  return at(place(),
            bad_input(fmt::format("{}={} is not a number", key, value), "Write a whole number."));
}

std::string Record::place() const { return fmt::format("{}:{}", file, line); }

void visit_scontrol(std::string_view text, std::string_view first_key, std::string_view file,
                    const std::function<void(const Record&)>& visit) {
  Record record{.file = file};
  text = without_bom(text);
  for (size_t number = 1; !text.empty(); ++number) {
    const auto [raw, rest] = cut(text, '\n');
    text = rest;
    const std::string_view line = trim(raw);
    if (line.starts_with(first_key) && key_length(line) == first_key.size()) {
      if (record.line > 0) visit(record);
      record.fields.clear();
      record.line = number;
    }
    if (record.line > 0) add_fields(line, record);
  }
  if (record.line > 0) visit(record);
}

Status check_lines(std::string_view text, std::string_view file, size_t longest_line) {
  constexpr size_t kMostLines = 5'000'000;
  for (size_t number = 1; !text.empty(); ++number) {
    const auto [line, rest] = cut(text, '\n');
    if (number > kMostLines ||
        (line.size() > longest_line && cut(line, '\r').first.size() > longest_line))
      return at(fmt::format("{}:{}", file, number),
                bad_input(number > kMostLines
                              ? fmt::format("there are more than {} lines", kMostLines)
                              : fmt::format("the line is longer than {} MiB", longest_line >> 20),
                          "Check that it is the right file."));
    text = rest;
  }
  return {};
}

std::vector<Record> parse_scontrol(std::string_view text, std::string_view first_key,
                                   std::string_view file) {
  std::vector<Record> records;
  visit_scontrol(text, first_key, file, [&](const Record& record) { records.push_back(record); });
  return records;
}

Record parse_scontrol_config(std::string_view text, std::string_view file) {
  Record record{.file = file, .line = 1};
  for (const std::string_view line : split(without_bom(text), '\n')) {
    const auto [key, value] = cut(line, '=');
    record.fields.emplace_back(trim(key), trim(value));
  }
  return record;
}

}  // namespace hetq
