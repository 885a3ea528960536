// `hetq compose`.
#pragma once

#include "cli/invocation.hpp"

namespace hetq {

Result<int> compose_command(const Invocation& call);

}  // namespace hetq
