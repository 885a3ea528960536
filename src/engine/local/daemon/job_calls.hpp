// The calls that read and change jobs, with who may do what.
#pragma once

#include "engine/local/daemon/queue.hpp"

namespace hetq {

/// Keeps one call, with however many ids, from holding up the daemon.
class Allowance {
 public:
  /// Call it before each id.
  [[nodiscard]] Status check() const {
    if (std::chrono::steady_clock::now() < until_) return {};
    return bad_input("those ids name too many jobs for one command", "Give fewer at a time.");
  }

 private:
  std::chrono::steady_clock::time_point until_ = std::chrono::steady_clock::now() + Duration(2);
};

Result<Reply> list_jobs(Queue& queue, const Selection& selection);
/// One job with its spec, and why it waits if it does.
Result<Reply> show_job(Queue& queue, JobRecord job);
Result<Reply> read_launch(Queue& queue, const Principal& caller, const JobId& id);

/// An id is refused if the change applies to none of its jobs.
Result<Reply> change_jobs(Queue& queue, const Principal& caller, const Change& change);

}  // namespace hetq
