// The process that looks after one running job at a time. It does not depend on the daemon, so a
// job outlives a daemon that stops or is killed.
//
// Its standard input is a socket to the daemon that started it, and only that daemon gives it jobs.
// It writes its record before a job starts and after it has ended, so a later daemon can tell a job
// that never ran from one that did. Once its own daemon has gone, it exits when it has no job.
#pragma once

#include <string>

namespace hetq {

/// The descriptor on which a keeper finds its listening socket.
inline constexpr int kKeeperListenerFd = 3;

/// `folder` has been prepared by the daemon. Returns the exit status.
int run_keeper(const std::string& folder);

}  // namespace hetq
