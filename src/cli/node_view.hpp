// One node in full.
#pragma once

#include "app/hardware.hpp"
#include "cli/table.hpp"

namespace hetq {

/// Of the survey's first node.
std::string node_view(const Survey& survey, Screen screen);

}  // namespace hetq
