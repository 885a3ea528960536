// Typed access to a TOML table, with errors that name the line. Private to site/.
#pragma once

#include <toml++/toml.h>

#include <optional>
#include <vector>

#include "model/error.hpp"
#include "model/hostlist.hpp"
#include "model/text.hpp"

namespace hetq {

/// Parses a file of hetq's, and checks that its `version` is one that this program reads.
Result<toml::table> parse_versioned_toml(std::string_view text, const std::string& file,
                                         int64_t newest);

/// Keys match in any letter case. The first error is kept and finish() returns it, so a reader can
/// take all its keys in a row. Each read() leaves its target alone where the key is absent.
class TomlTable {
 public:
  explicit TomlTable(const toml::table& table) : table_(table) {}

  void read(std::string_view key, std::string& value);
  void read(std::string_view key, bool& value);
  void read(std::string_view key, int& value);
  void read(std::string_view key, double& value);
  /// A list, or one string with commas.
  void read(std::string_view key, Strings& value);
  template <typename T>
  void read(std::string_view key, std::optional<T>& value) {
    if (find(key) != nullptr) read(key, value.emplace());
  }
  void require(std::string_view key, std::string& value);
  /// One of `choices`, in any letter case.
  void read_choice(std::string_view key, std::string& value, const Strings& choices);
  void read_choices(std::string_view key, Strings& values, const Strings& choices);
  /// `words` stand for the enumeration's values, in order.
  template <typename Enum>
  void read_enum(std::string_view key, Enum& value, const Strings& words) {
    std::string word;
    read_choice(key, word, words);
    if (contains(words, word))
      value = static_cast<Enum>(std::ranges::find(words, word) - words.begin());
  }
  /// Reads a string, or a whole number as one, through `parse`.
  template <typename T, typename Parse>
  void read_with(std::string_view key, T& value, const Parse& parse) {
    if (find(key) == nullptr) return;
    auto parsed = parse(text_of(key));
    if (parsed) {
      value = std::move(*parsed);
    } else {
      fail(key, parsed.error().cause, parsed.error().remedy);
    }
  }
  /// The tables of [[key]], or of a list of inline tables.
  std::vector<const toml::table*> tables(std::string_view key, size_t most = kMaxEntries);

  [[nodiscard]] bool has(std::string_view key) const { return look_up(key) != nullptr; }
  /// "site.toml:12": that of the key or, where there is none, of the table.
  [[nodiscard]] std::string place(std::string_view key = "") const;
  [[nodiscard]] std::string file() const;

  /// Records an error at that key, or at the table if it lacks the key.
  void fail(std::string_view key, std::string cause, std::string remedy);
  /// The first error, or one for a key that nobody read.
  Status finish();

 private:
  [[nodiscard]] const toml::node* look_up(std::string_view key) const;
  /// Also takes note that the key is a known one.
  const toml::node* find(std::string_view key);
  std::string text_of(std::string_view key);
  void check_choice(std::string_view key, std::string& value, const Strings& choices);
  void wrong_type(std::string_view key, std::string_view wanted, std::string_view example);

  const toml::table& table_;
  std::vector<std::string_view> known_;
  std::optional<Error> error_;
};

}  // namespace hetq
