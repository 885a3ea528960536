// The text that reports are shown as.
#pragma once

#include "app/fit.hpp"
#include "app/hardware.hpp"
#include "cli/table.hpp"

namespace hetq {

std::string fit_view(const FitReport& report, Screen screen);
std::string gpus_view(const Survey& survey, Screen screen);
std::string catalogue_view(const GpuCatalogue& catalogue, Screen screen);
std::string nodes_view(const Survey& survey, Screen screen);

}  // namespace hetq
