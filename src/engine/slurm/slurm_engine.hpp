// A live Slurm cluster, used as an ordinary user would use it.
#pragma once

#include <memory>

#include "engine/engine.hpp"

namespace hetq {

/// `site_path` names a site file that adds facts, or is empty.
std::unique_ptr<Engine> open_slurm(std::string site_path, std::optional<Remote> remote = {});

}  // namespace hetq
