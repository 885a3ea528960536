#include "site/toml_table.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

std::string place_of(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

/// The library limits the nesting of values, but follows a dotted key as deep as it goes.
Status check_key_depth(std::string_view text, const std::string& file) {
  constexpr int kMaxDots = 64;
  int dots = 0;
  size_t line = 1;
  for (const char c : text) {
    if (c == '\n') ++line;
    if (c == '\n' || c == ',') dots = 0;
    if (c != '.' || ++dots <= kMaxDots) continue;
    return at(
        fmt::format("{}:{}", file, line),
        bad_input(fmt::format("there are more than {} dots with no comma or line end", kMaxDots),
                  "Shorten the key, or break the text into lines."));
  }
  return {};
}

}  // namespace

Result<toml::table> parse_versioned_toml(std::string_view text, const std::string& file,
                                         int64_t newest) {
  if (has_utf16_bom(text)) {
    return at(file, bad_input("the file is UTF-16 text", "Save it as UTF-8."));
  }
  HETQ_TRY(check_key_depth(text, file));
  toml::table table;
  try {
    table = toml::parse(text, std::string(file));
  } catch (const toml::parse_error& error) {
    Failure failure = bad_input(std::string(error.description()),
                                "Correct the TOML: text needs quotes, as in name = \"gpu\".");
    const auto lines = split(without_bom(text), '\n');
    const toml::source_position position = error.source().begin;
    if (position.line >= 1 && position.line <= lines.size()) {
      const std::string_view line = lines[position.line - 1];
      failure.error().excerpt = caret_under(cut(line, '\r').first, position.column - 1);
      failure.error() = blame_lookalike(failure.error(), line);
    }
    return at(fmt::format("{}:{}", file, position.line), failure);
  }
  TomlTable top(table);
  int version = 0;
  top.read("version", version);
  if (version >= 1 && version <= newest) return table;
  return at(
      file,
      bad_input(version == 0 ? "it has no version number"
                             : fmt::format("version {} is newer than this hetq reads", version),
                version == 0 ? fmt::format("Start the file with the line: version = {}", newest)
                             : "Upgrade hetq."));
}

const toml::node* TomlTable::find(std::string_view key) {
  known_.push_back(key);
  return look_up(key);
}

std::string TomlTable::place(std::string_view key) const {
  const toml::node* node = look_up(key);
  return place_of(node != nullptr ? node->source() : table_.source());
}

std::string TomlTable::file() const { return table_.source().path ? *table_.source().path : ""; }

const toml::node* TomlTable::look_up(std::string_view key) const {
  if (const toml::node* exact = table_.get(key)) return exact;
  for (const auto& [name, node] : table_) {
    if (same_key(name.str(), key)) return &node;
  }
  return nullptr;
}

void TomlTable::wrong_type(std::string_view key, std::string_view wanted,
                           std::string_view example) {
  fail(key, fmt::format("{} must be {}", key, wanted),
       fmt::format("Write it like {} = {}", key, example));
}

void TomlTable::read(std::string_view key, std::string& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return;
  if (!node->is_string()) return wrong_type(key, "text in quotes", "\"text\"");
  value = trim(node->as_string()->get());
}

void TomlTable::read(std::string_view key, bool& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return;
  if (!node->is_boolean()) return wrong_type(key, "true or false", "true");
  value = node->as_boolean()->get();
}

void TomlTable::read(std::string_view key, double& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return;
  const auto number =
      node->is_string() ? to_number(trim(node->as_string()->get())) : node->value<double>();
  if (!number || !(*number >= 0 && *number < 1e9))
    return wrong_type(key, "a number that is not negative", "4");
  value = *number;
}

void TomlTable::read(std::string_view key, int& value) {
  double number = value;
  read(key, number);
  value = static_cast<int>(number);
  if (value != number) wrong_type(key, "a whole number", "4");
}

void TomlTable::read(std::string_view key, Strings& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return;
  if (node->is_string()) {
    value = split_list(node->as_string()->get());
    return;
  }
  const toml::array* items = node->as_array();
  if (items == nullptr || !(items->empty() || items->is_homogeneous(toml::node_type::string))) {
    return wrong_type(key, "a list of texts", R"(["a", "b"])");
  }
  value.clear();
  for (const toml::node& item : *items) value.emplace_back(trim(item.as_string()->get()));
}

std::string TomlTable::text_of(std::string_view key) {
  const toml::node* node = find(key);
  if (node->is_integer()) return std::to_string(node->as_integer()->get());
  Strings parts(1);
  if (node->is_array()) {
    read(key, parts);
  } else {
    read(key, parts[0]);
  }
  return join(parts, ",");
}

void TomlTable::require(std::string_view key, std::string& value) {
  read(key, value);
  if (value.empty())
    fail(key, fmt::format("this entry has no {}", key), fmt::format("Add {} = \"...\"", key));
}

void TomlTable::check_choice(std::string_view key, std::string& value, const Strings& choices) {
  value = lower(value);
  if (value.empty() || contains(choices, value)) return;
  fail(key, fmt::format("'{}' is not a value for {}", value, key),
       fmt::format("Use {}.", in_words(choices, "or")));
}

void TomlTable::read_choice(std::string_view key, std::string& value, const Strings& choices) {
  read(key, value);
  check_choice(key, value, choices);
}

void TomlTable::read_choices(std::string_view key, Strings& values, const Strings& choices) {
  read(key, values);
  for (std::string& value : values) check_choice(key, value, choices);
}

std::vector<const toml::table*> TomlTable::tables(std::string_view key, size_t most) {
  const toml::node* node = find(key);
  if (node == nullptr) return {};
  if (node->is_table()) return {node->as_table()};
  const toml::array* items = node->as_array();
  if (items == nullptr || !(items->empty() || items->is_array_of_tables())) {
    wrong_type(key, "a list of tables", "[{ ... }]");
    return {};
  }
  if (items->size() > most) {
    fail(key, fmt::format("there are more than {} entries of {}", most, key),
         "Check that it is the right file.");
    return {};
  }
  std::vector<const toml::table*> found;
  for (const toml::node& item : *items) found.push_back(item.as_table());
  return found;
}

void TomlTable::fail(std::string_view key, std::string cause, std::string remedy) {
  if (error_) return;
  error_ = Error{ErrorKind::kBadInput, std::move(cause), std::move(remedy), place(key)};
}

Status TomlTable::finish() {
  // A misspelt key is the likelier cause of any other error, so it is reported first.
  for (const auto& [name, node] : table_) {
    const std::string_view key = name.str();
    if (std::ranges::any_of(known_, [&](std::string_view known) { return same_key(known, key); }))
      continue;
    Strings keys;
    for (const std::string_view known : known_) add_unique(keys, known);
    return at(place_of(node.source()), bad_input(fmt::format("'{}' is not a key here", key),
                                                 suggest(key, keys, listing("keys", keys))));
  }
  if (error_) return Failure(*error_);
  return {};
}

}  // namespace hetq
