// The operators' commands around the site file.
#pragma once

#include "cli/overwrite.hpp"

namespace hetq {

Result<int> discover_command(const Invocation& call);
Result<int> snapshot_command(const Invocation& call);
Result<int> site_import_command(const Invocation& call);
Result<int> site_check_command(const Invocation& call);
Result<int> site_slurm_conf_command(const Invocation& call);
Result<int> site_docs_command(const Invocation& call);

}  // namespace hetq
