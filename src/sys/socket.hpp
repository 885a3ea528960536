// Unix sockets that carry length-prefixed frames.
#pragma once

#include <sys/types.h>

#include "model/units.hpp"
#include "sys/file.hpp"

namespace hetq {

inline constexpr size_t kFrameHeaderBytes = 4;

/// Replaces any old socket at `path`. The path may be of any length. Whoever can reach it may
/// connect.
Result<Fd> listen_at(const std::string& path);
/// Empty, with errno set, if nobody listens.
Fd connect_to(const std::string& path);
Result<std::pair<Fd, Fd>> socket_pair();

/// Who is at the other end, as the kernel says.
struct Peer {
  pid_t pid = 0;
  uid_t uid = static_cast<uid_t>(-1);
  gid_t gid = static_cast<gid_t>(-1);
};
Peer peer_of(int socket);

std::string make_frame(std::string_view payload);
/// The payload's size, from a frame's first kFrameHeaderBytes.
size_t frame_size(std::string_view header);

/// False if the connection has ended.
bool send_frame(int socket, std::string_view payload);
/// Nothing if the connection ends first.
std::optional<std::string> receive_frame(int socket);
/// Sends one frame and reads one. Nothing if the connection ends first; an error on time-out.
Result<std::optional<std::string>> exchange_frames(int socket, std::string_view payload,
                                                   Duration timeout);

}  // namespace hetq
