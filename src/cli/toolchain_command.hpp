// `hetq toolchain`.
#pragma once

#include "cli/invocation.hpp"

namespace hetq {

Result<int> toolchain_command(const Invocation& call);

}  // namespace hetq
