// why and simulate.
#pragma once

#include "cli/invocation.hpp"

namespace hetq {

Result<int> why_command(const Invocation& call);
Result<int> simulate_command(const Invocation& call);

}  // namespace hetq
