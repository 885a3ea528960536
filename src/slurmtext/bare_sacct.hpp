// `sacct -P` text that was saved without its header.
#pragma once

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

/// A header line that names the columns which their contents prove: the job, its state, its times
/// and what it was given. Empty where the text is not of that kind, or proves no start and end.
std::string infer_sacct_header(std::string_view text);

}  // namespace hetq
