// Pieces of HTML, for the live page and for reports.
#pragma once

#include "model/text.hpp"

namespace hetq {

/// Safe as text, and in a quoted attribute.
std::string escaped(std::string_view text);

/// The titles and cells are HTML. A table that is too wide scrolls, by keyboard too.
std::string html_table(std::string_view label, const Strings& titles,
                       const std::vector<Strings>& rows);

}  // namespace hetq
