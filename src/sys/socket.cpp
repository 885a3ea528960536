#include "sys/socket.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace hetq {
namespace {

/// Calls bind or connect. A socket's address holds about 100 bytes, so it names the folder by a
/// descriptor.
Fd socket_at(const std::string& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  const Fd folder = open_file(parent_folder(path), O_PATH | O_DIRECTORY);
  Fd fd(folder ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1);
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/{}",
                   folder.get(), base_name(path));
  if (!fd || attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return fd;
}

/// False at the end of the stream or on an error.
bool receive(int socket, std::string& bytes) {
  errno = 0;
  for (size_t have = 0; have < bytes.size();) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, &bytes[have], bytes.size() - have, 0));
    if (count <= 0) return false;
    have += static_cast<size_t>(count);
  }
  return true;
}

}  // namespace

Result<Fd> listen_at(const std::string& path) {
  unlink(path.c_str());
  Fd fd = socket_at(path, bind);
  if (!fd || chmod(path.c_str(), 0666) != 0 || listen(fd.get(), SOMAXCONN) != 0)
    return os_failure("listen at " + path);
  return fd;
}

Fd connect_to(const std::string& path) { return socket_at(path, connect); }

Result<std::pair<Fd, Fd>> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return os_failure("make a socket");
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

Peer peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  return {peer.pid, peer.uid, peer.gid};
}

std::string make_frame(std::string_view payload) {
  const auto size = static_cast<uint32_t>(payload.size());
  std::string frame(kFrameHeaderBytes, '\0');
  std::memcpy(frame.data(), &size, sizeof size);
  return frame.append(payload);
}

size_t frame_size(std::string_view header) {
  uint32_t size = 0;
  std::memcpy(&size, header.data(), sizeof size);
  return size;
}

bool send_frame(int socket, std::string_view payload) {
  const std::string frame = make_frame(payload);
  for (std::string_view unsent = frame; !unsent.empty();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(send(socket, unsent.data(), unsent.size(), MSG_NOSIGNAL));
    if (count < 0) return false;
    unsent.remove_prefix(static_cast<size_t>(count));
  }
  return true;
}

std::optional<std::string> receive_frame(int socket) {
  std::string bytes(kFrameHeaderBytes, '\0');
  if (!receive(socket, bytes)) return std::nullopt;
  bytes.resize(frame_size(bytes));
  if (!receive(socket, bytes)) return std::nullopt;
  return bytes;
}

Result<std::optional<std::string>> exchange_frames(int socket, std::string_view payload,
                                                   Duration timeout) {
  const timeval limit{.tv_sec = timeout == kForever ? 0 : timeout.count()};
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (send_frame(socket, payload)) {
    if (auto answer = receive_frame(socket)) return answer;
  }
  if (errno != EAGAIN) return std::nullopt;
  return engine_failure(fmt::format("no answer within {}", duration_words(timeout)), "");
}

}  // namespace hetq
