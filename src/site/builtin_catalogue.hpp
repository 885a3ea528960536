// The GPUs of data/gpus.
#pragma once

#include <memory>

#include "model/catalogue.hpp"

namespace hetq {

const std::shared_ptr<const GpuCatalogue>& builtin_catalogue();

}  // namespace hetq
