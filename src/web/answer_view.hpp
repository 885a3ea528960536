// The picker's answer: a chart of when each option would start and finish, and the lines to copy.
#pragma once

#include "web/picker.hpp"

namespace hetq::web {

std::string answer_html(const Answer& answer, const Strings& flags);
std::string error_html(const Error& error);

}  // namespace hetq::web
