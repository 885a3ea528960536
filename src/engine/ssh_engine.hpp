// ssh://HOST: that host's Slurm where it has one, else its one-machine engine.
#pragma once

#include <memory>

#include "engine/engine.hpp"

namespace hetq {

/// For a host that does not answer, it is an engine whose every call fails with the reason, so that
/// other targets can still be shown.
Result<std::unique_ptr<Engine>> open_ssh(std::string_view url, std::string site_path);

}  // namespace hetq
