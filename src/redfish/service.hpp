// A Redfish service, over TLS with a verified certificate.
#pragma once

#include <memory>
#include <nlohmann/json.hpp>

#include "model/error.hpp"

namespace hetq::redfish {

using Json = nlohmann::json;

struct Resource {
  long status = 0;
  Json body;
  std::string etag;
  std::string location;
};

class Service {
 public:
  /// The credentials are USER:PASSWORD, in a file that only its owner can read. With no `ca_file`,
  /// the system's authorities count.
  static Result<Service> open(const std::string& url, const std::string& credentials_file,
                              const std::string& ca_file);

  /// Each fails on a status of 300 or more, but that one in `expected`. Nothing is ever sent to
  /// another server.
  Result<Resource> get(const std::string& uri) { return send(uri, nullptr, {}); }
  Result<Resource> post(const std::string& uri, const Json& body,
                        std::initializer_list<long> expected) {
    return send(uri, &body, expected);
  }

 private:
  Result<Resource> send(std::string uri, const Json* body, std::initializer_list<long> expected);

  std::shared_ptr<void> curl_;
  std::string url_;
};

/// The text at that JSON pointer; empty where there is none.
std::string text_at(const Json& body, const char* pointer);

/// What an error or a task has to say.
std::string messages_of(const Json& body);

}  // namespace hetq::redfish
