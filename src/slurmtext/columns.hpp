// The output formats of squeue and sinfo: -o "%.18i %j" and -O "JobID:.18,Name".
#pragma once

#include <vector>

#include "model/text.hpp"
#include "model/units.hpp"

namespace hetq {

struct FormatColumn {
  std::string field;  ///< One letter from -o, or a name from -O in lower case.
  size_t width = 0;   ///< Zero is as wide as each value. Longer values are cut.
  bool right = false;
  bool fitted = false;  ///< Written with #: as wide as its longest value.
  std::string suffix;
};

struct OutputFormat {
  std::string prefix;
  std::vector<FormatColumn> columns;

  /// With a line end. Control characters in `values` are made harmless.
  [[nodiscard]] std::string line(const Strings& values) const;
};

OutputFormat parse_short_format(std::string_view text);
OutputFormat parse_long_format(std::string_view text);

/// As squeue and sinfo show a length of time: "0:07", "1:02:03", "2-00:00:00".
std::string short_duration(Duration length);

}  // namespace hetq
