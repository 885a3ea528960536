// Small text helpers. Case folding is ASCII only, as in Slurm.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hetq {

using Strings = std::vector<std::string>;

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

using std::ranges::contains;

template <typename T, typename Value>
void add_unique(std::vector<T>& list, Value&& value) {
  if (!contains(list, value)) list.emplace_back(std::forward<Value>(value));
}

/// As add_unique for each, but quick for long lists.
void add_all_unique(Strings& list, const Strings& more);

/// Of each run of items with the same key.
template <typename T, typename Key>
void keep_first_of_each(std::vector<T>& list, Key key) {
  list.erase(std::ranges::unique(list, {}, key).begin(), list.end());
}

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
/// Equal, but for letter case.
bool same_key(std::string_view a, std::string_view b);
std::string upper(std::string_view text);
std::string_view without_bom(std::string_view text);
bool has_utf16_bom(std::string_view text);

/// Every piece, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
/// The trimmed, non-empty items of a comma-separated list. Commas in (...) and [...] do not count.
Strings split_list(std::string_view text);
/// The text before and after the first `separator`; the second is empty if there is none.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);
/// The value on the first line of the form "key<separator>value"; empty if there is none.
std::string_view property(std::string_view text, std::string_view key, char separator);
/// Lower-case runs of letters and of digits: "A100-SXM4" gives a, 100, sxm, 4.
Strings name_tokens(std::string_view text);

std::string join(const Strings& parts, std::string_view separator);
/// "a, b and c".
std::string in_words(const Strings& parts, std::string_view conjunction = "and");
/// A list of more than `most` becomes its first `shown`, and then "8 more".
Strings abridged(const Strings& names, ptrdiff_t most = 12, ptrdiff_t shown = 5);
/// "1 GPU", "2 GPUs".
std::string counted(int64_t count, std::string_view noun);

/// The whole text as a number, or nothing.
std::optional<int64_t> to_integer(std::string_view text);
std::optional<double> to_number(std::string_view text);

/// Insertions, deletions, changes and swaps of neighbours, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b);
/// "Did you mean 'x'?" where a known name is near `name`, else `otherwise`.
std::string suggest(std::string_view name, const Strings& known, std::string otherwise);
/// "The <what> are a, b and c.", cut short where there are many.
std::string listing(std::string_view what, const Strings& known);

/// One word for a POSIX shell.
std::string shell_quote(std::string_view word);
std::string shell_line(const Strings& words);
/// Replaces control characters, so that text cannot drive a terminal.
std::string printable(std::string_view text);
/// "Replace the no-break space with a plain one.", or the like, where `line` has a character that
/// comes with pasted text and looks like another; else empty.
std::string lookalike_remedy(std::string_view line);
/// Counts UTF-8 code points.
size_t display_width(std::string_view text);

}  // namespace hetq
