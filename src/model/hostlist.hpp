// Slurm's host lists: "gc[001-008],a[01-02]-[1-4]".
#pragma once

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

inline constexpr size_t kMaxHosts = 200'000;
/// Of partitions, accounts, switches and the like, in one file.
inline constexpr size_t kMaxEntries = 10'000;

/// Names in the order written. Items are separated by commas or white space.
Result<Strings> expand_hosts(std::string_view list);

/// Counts the names that the lists of one file come to, since a short file can name billions.
class HostBudget {
 public:
  Result<Strings> expand(std::string_view list);
  Status spend(size_t names);

 private:
  size_t spent_ = 0;
};

/// The names sorted, without repeats, and folded on their last number.
std::string fold_hosts(const Strings& names);

}  // namespace hetq
