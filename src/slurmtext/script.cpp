#include "slurmtext/script.hpp"

#include <fmt/format.h>

#include <array>

#include "slurmtext/flags.hpp"

namespace hetq {
namespace {

constexpr size_t kMaxDirectiveBytes = size_t{256} << 10;
constexpr size_t kMaxComponents = 128;  ///< As in Slurm.

/// The options that a component of a heterogeneous job takes over from the one before.
constexpr auto kInherited = std::to_array<std::string_view>(
    {"account", "begin", "chdir",   "comment",     "deadline", "dependency", "error",     "exclude",
     "export",  "hold",  "input",   "job-name",    "mem",      "nice",       "open-mode", "output",
     "prefer",  "qos",   "requeue", "reservation", "signal",   "time",       "time-min",  "wckey"});

/// sbatch's own quoting: quotes group, a backslash escapes, and # starts a comment anywhere.
Result<Strings> directive_words(std::string_view line) {
  Strings words;
  std::string word;
  char quote = 0;
  size_t opened = 0;
  for (size_t i = 0; i <= line.size(); ++i) {
    const char c = i < line.size() ? line[i] : ' ';
    if (c == '\\' && i + 1 < line.size() && (quote != 0 || !is_space(line[i + 1]))) {
      word += line[++i];
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
      opened = i;
    } else if (quote == 0 && (is_space(c) || c == '#')) {
      if (!word.empty()) words.push_back(std::exchange(word, ""));
      if (c == '#') break;
    } else if (c != '\\') {
      word += c;
    }
  }
  if (quote == 0) return words;
  Failure failure = bad_input(fmt::format("this {} is never closed", quote), "Close the quote.");
  failure.error().excerpt = caret_under(line, opened);
  return failure;
}

Status check_text(std::string_view text) {
  if (has_utf16_bom(text)) {
    return bad_input("the script is UTF-16 text", "Save it as UTF-8.");
  }
  if (trim(text).empty())
    return bad_input("the script is empty", "Write #!/bin/bash and the commands.");
  if (text.find('\0') != std::string_view::npos) {
    return bad_input("this is not a text file", "For a program, use `hetq run` or --wrap.");
  }
  if (!text.starts_with("#!")) {
    return bad_input("the first line does not name an interpreter",
                     "Start the script with #!/bin/bash.");
  }
  if (cut(text, '\n').first.contains("\r")) {
    return bad_input("the lines end with a bare carriage return", "Save it with Unix line ends.");
  }
  return {};
}

Result<Settings> read_directives(const std::vector<Word>& words, Source source) {
  ParsedOptions parsed = HETQ_TRY(parse_options(words, job_option_rules(SlurmCommand::kSbatch)));
  if (!parsed.operands.empty()) {
    const Word& stray = parsed.operands.front();
    const Failure failure = bad_input(fmt::format("'{}' is not an option", stray.text),
                                      "Quote a value that has spaces, and put none around =.");
    return at(stray.place, blame_lookalike(failure.error(), stray.text));
  }
  for (Setting& setting : parsed.settings) {
    setting.source = source;
    // A no-break space would join the next option to this one, or hide that it is one.
    if (setting.words.front().contains("\u00A0-") || setting.name.contains("\u00A0")) {
      return at(setting.place,
                blame_lookalike({.cause = "these options run together"}, setting.words.front()));
    }
    if (source == Source::kScript && is_own_option(setting.name)) {
      return at(setting.place, bad_input(fmt::format("Slurm does not know --{}", setting.name),
                                         "Put hetq's own options on a #HETQ line."));
    }
  }
  return parsed.settings;
}

/// Collects the header's words, one component at a time.
class Header {
 public:
  Header(std::string_view name, Script& script) : name_(name), script_(script) {}

  Status read(std::string_view text) {
    bool in_header = true;
    size_t number = 0;
    for (const std::string_view line : split(text, '\n')) {
      ++number;
      const std::string_view content = trim(line);
      if (!content.starts_with('#')) {
        in_header &= content.empty();
      } else {
        HETQ_TRY(read_comment(line, fmt::format("{}:{}", name_, number), in_header));
      }
    }
    return finish_component();
  }

 private:
  Status read_comment(std::string_view line, const std::string& place, bool in_header) {
    if (script_.foreign_directive.empty() &&
        (line.starts_with("#PBS") || line.starts_with("#BSUB"))) {
      script_.foreign_directive = place;
    }
    for (const std::string_view marker : {"#SBATCH", "#SLURM", "#HETQ"}) {
      if (in_header && line.starts_with(marker)) {
        directive_bytes_ += line.size();
        if (directive_bytes_ > kMaxDirectiveBytes)
          return at(place, bad_input(fmt::format("the directives are longer than {} KiB",
                                                 kMaxDirectiveBytes >> 10),
                                     "Put a long list of nodes in a file, for --nodefile."));
        const Strings words = HETQ_TRY(at(place, directive_words(line.substr(marker.size()))));
        return add(words, place, marker == "#HETQ" ? hetq_words_ : slurm_words_);
      }
    }
    const std::string start = lower(trim(line).substr(0, 8));
    if ((start.starts_with("#sbatch ") || start.starts_with("#hetq ")) &&
        script_.warnings.empty()) {
      script_.warnings.push_back(fmt::format("{}: this line has no effect: a directive {}", place,
                                             in_header ? "starts in the first column, in capitals"
                                                       : "must come before the first command"));
    }
    return {};
  }

  Status add(const Strings& words, const std::string& place, std::vector<Word>& list) {
    auto word = words.begin();
    if (word != words.end() && (lower(*word) == "hetjob" || lower(*word) == "packjob")) {
      if (script_.components.size() == kMaxComponents) {
        return at(place,
                  bad_input(fmt::format("a job can have at most {} components", kMaxComponents),
                            "Split it into several jobs."));
      }
      HETQ_TRY(finish_component());
      Settings inherited = script_.components.back();
      std::erase_if(inherited,
                    [](const Setting& setting) { return !contains(kInherited, setting.name); });
      script_.components.push_back(std::move(inherited));
      ++word;
    }
    for (; word != words.end(); ++word) list.push_back({*word, place});
    return {};
  }

  Status finish_component() {
    Settings& settings = script_.components.back();
    for (Setting& setting :
         HETQ_TRY(read_directives(std::exchange(slurm_words_, {}), Source::kScript))) {
      settings.push_back(std::move(setting));
    }
    for (Setting& own :
         HETQ_TRY(read_directives(std::exchange(hetq_words_, {}), Source::kHetqLine))) {
      const Setting* other = find_setting(settings, own.name);
      if (other != nullptr && other->source == Source::kScript) {
        return at(own.place,
                  bad_input(fmt::format("--{} is also set at {}", own.name, other->place),
                            "Keep one of the two lines."));
      }
      settings.push_back(std::move(own));
    }
    return {};
  }

  std::string_view name_;
  Script& script_;
  std::vector<Word> slurm_words_;
  std::vector<Word> hetq_words_;
  size_t directive_bytes_ = 0;
};

}  // namespace

Result<Script> parse_script(std::string_view bytes, std::string_view name) {
  Script script;
  const std::string_view text = without_bom(bytes);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") script.text += text[i];
  }
  script.cleaned = script.text.size() != bytes.size();
  HETQ_TRY(at(fmt::format("{}:1", name), check_text(script.text)));
  HETQ_TRY(Header(name, script).read(script.text));
  return script;
}

}  // namespace hetq
