// Key=Value records, as in scontrol's output and in slurm.conf.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

/// Points into the text that it was read from.
struct Record {
  std::vector<std::pair<std::string_view, std::string_view>> fields;
  std::string_view file;
  size_t line = 0;

  /// The first value of that key, in any letter case. Empty where the key is missing or Slurm
  /// prints a word for nothing, such as "(null)".
  [[nodiscard]] std::string_view get(std::string_view key) const;
  /// Nothing for a missing or unlimited value; an error for one that is not a count.
  [[nodiscard]] Result<std::optional<int64_t>> number(std::string_view key) const;
  [[nodiscard]] std::string place() const;
};

/// Refuses more or longer lines than Slurm prints in a file of the largest size that hetq reads.
Status check_lines(std::string_view text, std::string_view file, size_t longest_line = SIZE_MAX);

/// scontrol's records, on one line each or on several. Each starts with `first_key`.
std::vector<Record> parse_scontrol(std::string_view text, std::string_view first_key,
                                   std::string_view file);

/// The same, one at a time.
void visit_scontrol(std::string_view text, std::string_view first_key, std::string_view file,
                    const std::function<void(const Record&)>& visit);

/// `scontrol show config`, whose lines are "Key = Value".
Record parse_scontrol_config(std::string_view text, std::string_view file);

/// Whether Slurm prints that for "nothing".
inline bool is_nothing(std::string_view value) {
  return value == "(null)" || value == "N/A" || value == "Unknown" || value == "None" ||
         value == "None assigned" || value == "NONE";
}

}  // namespace hetq
