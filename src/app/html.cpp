#include "app/html.hpp"

#include <fmt/format.h>

namespace hetq {

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text))
    safe += contains(std::string_view("<>&\"'"), c) ? fmt::format("&#{};", static_cast<int>(c))
                                                    : std::string(1, c);
  return safe;
}

std::string html_table(std::string_view label, const Strings& titles,
                       const std::vector<Strings>& rows) {
  std::string html =
      fmt::format("<div class=scroll role=region tabindex=0 aria-label=\"{}\"><table><tr><th>{}",
                  escaped(label), join(titles, "<th>"));
  for (const Strings& row : rows) html += "\n<tr><td>" + join(row, "<td>");
  return html + "</table></div>\n";
}

}  // namespace hetq
