// The readings in Prometheus's text format. docs/page.md lists the metrics.
#pragma once

#include "web/lookout.hpp"

namespace hetq::web {

std::string metrics_text(const std::vector<Reading>& readings, Time now, Duration interval);

}  // namespace hetq::web
