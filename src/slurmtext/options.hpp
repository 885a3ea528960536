// Command-line options, read with getopt_long as Slurm reads them, abbreviations included.
// hetq's own commands use the same reader, so every command treats options alike.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

enum class Arity { kNone, kRequired, kOptional };

struct OptionSpec {
  const char* name = nullptr;
  char letter = 0;
  Arity arity = Arity::kNone;
  /// Matched only in full, so that it makes none of Slurm 22.05's abbreviations ambiguous.
  bool exact_only = false;
};

/// Later sources win.
enum class Source { kScript, kHetqLine, kEnvironment, kFlag };

/// One option as it was written.
struct Setting {
  std::string name;  ///< The full long name.
  std::string value;
  Strings words;  ///< Passes it on unchanged.
  Source source = Source::kFlag;
  std::string place;  ///< "job.sh:3", "SBATCH_GPUS" or "--gpus".
  bool known = true;
};
using Settings = std::vector<Setting>;

/// The setting of that name that counts, or null.
const Setting* find_setting(const Settings& settings, std::string_view name);
/// Its value, or empty.
std::string value_of(const Settings& settings, std::string_view name);

/// Flags in the form "--name=value" or "--name", with full names. Each one's place is its name.
Settings settings_of(const Strings& flags);

struct Word {
  std::string text;
  std::string place;  ///< Empty on the command line.
};

struct ParsedOptions {
  Settings settings;
  std::vector<Word> operands;
};

struct OptionRules {
  std::vector<OptionSpec> specs;
  /// The index of an operand that names a command, whose own words all the rest are.
  std::optional<size_t> command_at;
  bool keep_unknown = false;  ///< Unknown long options become settings instead of errors.
};

Result<ParsedOptions> parse_options(std::span<const Word> words, const OptionRules& rules);

std::vector<Word> as_words(const Strings& arguments);
/// The error for an option that the rules do not have, with the nearest that they do.
Failure unknown_option(const Setting& setting, const OptionRules& rules);

}  // namespace hetq
