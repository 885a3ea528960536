// A read-only HTTP server. It keeps libevent in one file.
#pragma once

#include <functional>
#include <map>

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq::web {

struct HttpRequest {
  std::string host;
  std::string path;
  std::map<std::string, std::string> query;
};

struct HttpReply {
  int status = 200;
  std::string type = "text/plain";
  std::string body;
};

struct HttpService {
  /// Answers at once, or leaves the request to `slow`.
  std::function<std::optional<HttpReply>(const HttpRequest&)> quick;
  /// Called on another thread, for one request at a time.
  std::function<HttpReply(const HttpRequest&)> slow;
  std::function<void(int port)> on_listening;
};

/// Until SIGINT or SIGTERM. Port 0 takes any that is free.
Status serve_http(const std::string& address, int port, const HttpService& service);

}  // namespace hetq::web
