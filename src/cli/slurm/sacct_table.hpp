// The tables of sacct, sacctmgr and sshare: in columns under a rule, or parsable.
#pragma once

#include "cli/slurm/command.hpp"

namespace hetq::slurm {

struct AccountingColumn {
  std::string title;
  int width = 0;  ///< Negative for one that stands at the left.

  /// Takes the width that follows a % in `item`, such as "State%20", if there is one.
  void resize_by(std::string_view item);
};

class AccountingTable {
 public:
  /// Follows --parsable, --parsable2, --delimiter and --noheader.
  AccountingTable(std::vector<AccountingColumn> columns, const Arguments& arguments);

  void add(const Strings& cells);
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void add_line(const Strings& cells, bool mark_cuts);

  std::vector<AccountingColumn> columns_;
  std::string delimiter_;  ///< Empty for columns.
  bool trailing_ = true;
  std::string text_;
};

}  // namespace hetq::slurm
