// How GPUs and the options of a request are put, on a terminal and on the page alike.
#pragma once

#include "app/fit.hpp"
#include "app/hardware.hpp"

namespace hetq {

/// "80 GB", "40-80 GB" or "?".
std::string figure_words(const GpuModel& model, std::optional<double> GpuSpec::* fact,
                         std::string_view unit = "");
/// "gpu, ssh gn001".
std::string where_words(Strings partitions, const Strings& ssh_nodes);
/// "2 x 71 GiB, 1 node". The first part is there only where hetq has found the count.
std::string takes_words(const FitOption& option, const Derivation& derivation, bool with_nodes);
/// "25 min (10-50)", or why that is unknown.
std::string start_words(const FitOption& option, Time now);
/// "4 out of service, pool cerio".
std::string gpu_remarks(const GpuSummary& gpu);

}  // namespace hetq
