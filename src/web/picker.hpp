// The page's form, and the answer to it. A visitor can set only its fields, and none names a file.
#pragma once

#include <map>

#include "app/fit.hpp"
#include "web/lookout.hpp"

namespace hetq::web {

/// The values of a query string, by name.
using Form = std::map<std::string, std::string>;

/// The flags of `hetq fit` that it comes to; none if nothing is filled in.
Result<Strings> flags_of(const Form& form, const PageSettings& settings);

std::string form_html(const Form& form, const Cluster& cluster, const PageSettings& settings);

struct Answer {
  FitReport report;
  /// For a job that takes whichever option is free first; empty where they cannot be mixed.
  Strings lines;
  std::string lines_note;                ///< Which GPUs they ask for.
  std::vector<Strings> lines_by_option;  ///< Empty for one that the queue cannot give.
};

Result<Answer> answer_to(const Strings& flags, Still& still);

}  // namespace hetq::web
