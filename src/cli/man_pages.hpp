// Man pages, made from what --help prints.
#pragma once

#include "model/error.hpp"

namespace hetq {

/// hetq.1, and hetq-COMMAND.1 for each command.
Status write_man_pages(const std::string& folder);

}  // namespace hetq
