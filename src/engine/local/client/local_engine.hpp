// The one-machine engine, as its clients see it.
#pragma once

#include <memory>

#include "engine/engine.hpp"

namespace hetq {

/// `site_path`, which may be empty, is for a daemon that has to be started.
std::unique_ptr<Engine> open_local(std::string site_path, std::optional<Remote> remote = {});

}  // namespace hetq
