// The smallest changes that would start a waiting job sooner, each tried on the twin.
#pragma once

#include "app/why.hpp"

namespace hetq {

/// The job's request with its time limit, as the matcher reads it.
Result<Query> query_of_job(const Job& job, const Cluster& cluster);

/// The sizes on the box of its smallest and its largest variant; nothing if one is unknown.
std::optional<std::pair<double, double>> vram_bounds(const GpuModel* model);

/// The best few, by the time that they save. `index` is the job's in the forecaster's queue.
std::vector<Suggestion> find_improvements(const WhyReport& report, size_t index,
                                          const Cluster& cluster, Forecaster& forecaster);

}  // namespace hetq
