// What each address answers.
#pragma once

#include "web/http.hpp"
#include "web/lookout.hpp"

namespace hetq::web {

/// Whether answering it takes a forecast.
bool asks_picker(const HttpRequest& request);

/// `readings` has one for each target.
HttpReply reply_to(const HttpRequest& request, const std::vector<Reading>& readings,
                   const PageSettings& settings, Time now);

}  // namespace hetq::web
