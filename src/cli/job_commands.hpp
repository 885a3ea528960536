// `fit`, `submit`, `run` and `shell`.
#pragma once

#include "app/read_submission.hpp"

namespace hetq {

/// `submission` was read from `arguments`.
Result<int> job_command(Purpose purpose, const Submission& submission, const Strings& arguments);

}  // namespace hetq
