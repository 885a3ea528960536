// Why a job has ended as it has, from its state and the end of its output, and what to ask for
// next.
#pragma once

#include "app/why.hpp"

namespace hetq {

void explain_end(WhyReport& report, const Cluster& cluster, Engine& engine);

}  // namespace hetq
