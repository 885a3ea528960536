// The part of the page that shows what is there and what is free.
#pragma once

#include "app/hardware.hpp"

namespace hetq::web {

std::string overview_html(const Survey& survey);

/// With the names of users and jobs.
std::string queue_html(const std::vector<Job>& queue);

}  // namespace hetq::web
