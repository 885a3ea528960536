// Saves a cluster's state in a folder, which then serves as a target.
#pragma once

#include "engine/engine.hpp"

namespace hetq {

/// `folder` must be missing or empty. It appears whole or not at all. Returns the files' names.
Result<Strings> save_snapshot(Engine& engine, const std::string& folder, bool anonymous,
                              Strings& warnings);

}  // namespace hetq
