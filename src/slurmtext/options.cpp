#include "slurmtext/options.hpp"

#include <fmt/format.h>
#include <getopt.h>

#include <array>

namespace hetq {
namespace {

/// getopt_long returns this plus the index of a long option.
constexpr int kFirstLongValue = 256;

class Reader {
 public:
  Reader(std::span<const Word> words, const OptionRules& rules) : words_(words), rules_(rules) {
    for (const OptionSpec& spec : rules.specs) {
      if (spec.letter == 0) continue;
      letters_ += spec.letter + std::string(static_cast<size_t>(spec.arity), ':');
    }
  }

  Result<ParsedOptions> run() {
    bool only_operands = false;
    while (next_ < words_.size()) {
      const Word& word = words_[next_];
      if (!only_operands && word.text == "--") {
        only_operands = true;
        ++next_;
      } else if (only_operands || word.text.size() < 2 || word.text[0] != '-') {
        only_operands |= rules_.command_at == parsed_.operands.size();
        parsed_.operands.push_back(word);
        ++next_;
      } else {
        HETQ_TRY(at(word.place, read_word()));
      }
    }
    return std::move(parsed_);
  }

 private:
  /// Gives getopt_long one word, and the next in case that is its value.
  Status read_word() {
    const Word& word = words_[next_];
    std::string program = "hetq";
    std::string first = word.text;
    std::string second = next_ + 1 < words_.size() ? words_[next_ + 1].text : "";
    std::array<char*, 4> argv = {program.data(), first.data(), second.data(), nullptr};
    const int argc = next_ + 1 < words_.size() ? 3 : 2;
    const std::vector<option> table = long_options(written_name());
    opterr = 0;
    optind = 0;
    do {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): hetq reads its options on one thread.
      const int code = getopt_long(argc, argv.data(), letters_.c_str(), table.data(), nullptr);
      if (code == ':') {
        return bad_input(fmt::format("{} needs a value", word.text), "Give one after it.");
      }
      if (code == '?') return read_unrecognised();
      const auto spec = code >= kFirstLongValue
                            ? rules_.specs.begin() + (code - kFirstLongValue)
                            : std::ranges::find(rules_.specs, code, &OptionSpec::letter);
      add(*spec, code < kFirstLongValue, optind == 3);
    } while (optind < 2);
    next_ += static_cast<size_t>(optind) - 1;
    return {};
  }

  void add(const OptionSpec& spec, bool by_letter, bool took_next_word) {
    const Word& word = words_[next_];
    Setting setting{
        .name = spec.name, .value = optarg != nullptr ? optarg : "", .words = {word.text}};
    // Letters may be bundled, as in -Hc4; each is passed on by itself.
    if (by_letter)
      setting.words = {std::string{'-', spec.letter} + (took_next_word ? "" : setting.value)};
    if (took_next_word) setting.words.push_back(setting.value);
    setting.place = word.place;
    if (word.place.empty())
      setting.place = by_letter ? std::string{'-', spec.letter} : "--" + setting.name;
    parsed_.settings.push_back(std::move(setting));
  }

  Status read_unrecognised() {
    const Word& word = words_[next_];
    const std::string_view name = written_name();
    if (!word.text.starts_with("--")) {
      return bad_input(fmt::format("-{} is not an option", static_cast<char>(optopt)),
                       "--help lists the options.");
    }
    if (optopt != 0) {
      return bad_input(fmt::format("--{} takes no value", name), "Remove the = and what follows.");
    }
    Strings candidates;
    for (const OptionSpec& spec : rules_.specs) {
      if (!spec.exact_only && std::string_view(spec.name).starts_with(name)) {
        candidates.push_back(fmt::format("--{}", spec.name));
      }
    }
    if (!candidates.empty()) {
      return bad_input(fmt::format("--{} is ambiguous", name),
                       fmt::format("Write {}.", in_words(candidates, "or")));
    }
    Setting setting{.name = std::string(name),
                    .value = std::string(cut(word.text, '=').second),
                    .words = {word.text},
                    .place = word.place,
                    .known = false};
    if (!rules_.keep_unknown) return unknown_option(setting, rules_);
    // On a directive's line, a bare word after a site's own option can only be its value.
    ++next_;
    if (!word.place.empty() && !word.text.contains("=") && next_ < words_.size() &&
        words_[next_].place == word.place && !words_[next_].text.starts_with('-')) {
      setting.value = words_[next_++].text;
      setting.words.push_back(setting.value);
    }
    parsed_.settings.push_back(std::move(setting));
    return {};
  }

  [[nodiscard]] std::string_view written_name() const {
    return cut(std::string_view(words_[next_].text).substr(2), '=').first;
  }

  [[nodiscard]] std::vector<option> long_options(std::string_view written) const {
    std::vector<option> table;
    int value = kFirstLongValue;
    for (const OptionSpec& spec : rules_.specs) {
      if (!spec.exact_only || spec.name == written) {
        table.push_back({spec.name, static_cast<int>(spec.arity), nullptr, value});
      }
      ++value;
    }
    table.push_back({});
    return table;
  }

  std::span<const Word> words_;
  const OptionRules& rules_;
  std::string letters_ = "+:";
  size_t next_ = 0;
  ParsedOptions parsed_;
};

static_assert(static_cast<int>(Arity::kRequired) == required_argument &&
              static_cast<int>(Arity::kOptional) == optional_argument);

}  // namespace

const Setting* find_setting(const Settings& settings, std::string_view name) {
  const auto found = std::ranges::find(settings.rbegin(), settings.rend(), name, &Setting::name);
  return found == settings.rend() ? nullptr : &*found;
}

std::string value_of(const Settings& settings, std::string_view name) {
  const Setting* setting = find_setting(settings, name);
  return setting != nullptr ? setting->value : "";
}

Settings settings_of(const Strings& flags) {
  Settings settings;
  for (const std::string_view flag : flags) {
    const auto [name, value] = cut(flag.substr(std::min<size_t>(2, flag.size())), '=');
    settings.push_back(
        {.name = std::string(name), .value = std::string(value), .place = std::string(name)});
  }
  return settings;
}

Result<ParsedOptions> parse_options(std::span<const Word> words, const OptionRules& rules) {
  return Reader(words, rules).run();
}

std::vector<Word> as_words(const Strings& arguments) {
  std::vector<Word> words;
  for (const std::string& argument : arguments) words.push_back({argument});
  return words;
}

Failure unknown_option(const Setting& setting, const OptionRules& rules) {
  Strings names;
  for (const OptionSpec& spec : rules.specs) names.push_back(fmt::format("--{}", spec.name));
  return at(setting.place,
            bad_input(fmt::format("--{} is not an option", setting.name),
                      suggest("--" + setting.name, names, "--help lists the options.")));
}

}  // namespace hetq
