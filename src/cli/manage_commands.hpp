// update, retry, usage, drain, resume and reserve.
#pragma once

#include "cli/invocation.hpp"

namespace hetq {

std::vector<OptionSpec> update_options();
Result<int> update_command(const Invocation& call);
Result<int> retry_command(const Invocation& call);
Result<int> usage_command(const Invocation& call);
Result<int> drain_command(const Invocation& call);
Result<int> resume_command(const Invocation& call);
std::vector<OptionSpec> reserve_options();
Result<int> reserve_command(const Invocation& call);

}  // namespace hetq
