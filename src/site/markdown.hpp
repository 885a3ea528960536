// Markdown in which a site's text stays text, for both Python-Markdown and MyST.
#pragma once

#include "model/text.hpp"

namespace hetq::markdown {

std::string text(std::string_view plain);

std::string code(std::string_view plain);
std::string codes(const Strings& items);
std::string block(std::string_view language, std::string_view content);

/// The cells are Markdown. A column with nothing in it is left out, and so is a table with no rows.
std::string table(const Strings& titles, const std::vector<Strings>& rows);

/// Empty where the body is.
std::string section(std::string_view title, const std::string& body);

}  // namespace hetq::markdown
