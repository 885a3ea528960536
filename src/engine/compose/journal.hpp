// What the composer must remember across a crash. Holding it is the right to act.
#pragma once

#include "engine/compose/fabric.hpp"
#include "sys/file.hpp"

namespace hetq {

/// A change of layout, from before its first slurmd is stopped until its last host is back.
struct Recomposition {
  enum class Phase { kMoving, kUndoing, kRegistering };

  Phase phase = Phase::kMoving;
  Layout before;
  Layout target;
  std::map<std::string, std::string> drains;  ///< Operators' reasons, for hosts that were deleted.
};

struct PoolRecord {
  std::optional<Recomposition> change;
  Layout asked;  ///< By an operator. It takes the place of the default.
  bool asked_is_due = false;
  std::optional<Time> quiet_since;
};

class Journal {
 public:
  /// Waits up to `patience` for another composer to let go.
  static Result<Journal> open(const std::string& folder, Duration patience);

  PoolRecord& of(const std::string& pool) { return pools_[pool]; }
  /// It is on disk when this returns.
  Status save();

 private:
  Fd lock_;
  std::string path_;
  std::string saved_;
  std::map<std::string, PoolRecord> pools_;
};

/// Without the right to act.
Result<std::map<std::string, PoolRecord>> read_journal(const std::string& folder);

}  // namespace hetq
