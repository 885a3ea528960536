// The Lua that loads the submit hook into Slurm.
#pragma once

#include "site/slurm_files.hpp"

namespace hetq {

inline constexpr const char* kHookInventory = "hetq.toml";
inline constexpr const char* kHookScript = "job_submit.lua";

/// The inventory, which is `site_text`, the glue, and last the script that Slurm loads. They find
/// each other in one folder. `module` is the path of the native module.
std::vector<GeneratedFile> hook_files(const std::string& site_text, const std::string& module);

}  // namespace hetq
