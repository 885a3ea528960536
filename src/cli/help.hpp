// What --help prints.
#pragma once

#include <string>
#include <string_view>

namespace hetq {

/// "hetq 1.2.3".
std::string version_text();
std::string general_help();
std::string command_help(std::string_view command);

}  // namespace hetq
