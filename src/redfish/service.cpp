#include "redfish/service.hpp"

#include <curl/curl.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "sys/file.hpp"

namespace hetq::redfish {
namespace {

constexpr long kRequestSeconds = 60;
constexpr int kDeepestJson = 64;

Result<std::string> read_credentials(const std::string& path) {
  const Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0)
    return bad_input("cannot open it: " + os_error(), "");
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    return bad_input("others than its owner have access to it",
                     "Run chmod 600 on it, and change the password.");
  const std::string text = HETQ_TRY(read_all(file.get(), path, 4096));
  const std::string_view line = cut(cut(without_bom(text), '\n').first, '\r').first;
  if (!line.contains(":"))
    return bad_input("it is not USER:PASSWORD", "Write that on its first line.");
  return std::string(line);
}

size_t take_body(const char* data, size_t size, size_t count, std::string* body) {
  if (body->size() > kMaxTextBytes) return 0;
  body->append(data, size * count);
  return size * count;
}

std::string header_of(CURL* curl, const char* name) {
  curl_header* header = nullptr;
  return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                 : "";
}

}  // namespace

Result<Service> Service::open(const std::string& url, const std::string& credentials_file,
                              const std::string& ca_file) {
  const std::string credentials =
      HETQ_TRY(at(credentials_file, read_credentials(credentials_file)));
  Service service;
  service.url_ = url.substr(0, url.find('/', std::string_view("https://").size()));
  service.curl_.reset(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = service.curl_.get();
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https");
  curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl, CURLOPT_USERPWD, credentials.c_str());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, kRequestSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  if (!ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
  return service;
}

Result<Resource> Service::send(std::string uri, const Json* body,
                               std::initializer_list<long> expected) {
  if (uri.starts_with(url_ + "/")) uri.erase(0, url_.size());
  if (!uri.starts_with('/') || uri.starts_with("//"))
    return engine_failure(fmt::format("the service points to '{}', which is not on it", uri), "");
  CURL* curl = curl_.get();
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"),
                        "OData-Version: 4.0"),
      curl_slist_free_all);
  std::string text;
  curl_easy_setopt(curl, CURLOPT_URL, (url_ + uri).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &text);
  curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
  if (body != nullptr) curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body->dump().c_str());
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK)
    return engine_failure(fmt::format("{}: {}", url_, curl_easy_strerror(code)), "");
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) {
    return depth < kDeepestJson;
  };
  Resource resource{0, Json::parse(text, shallow, false), header_of(curl, "ETag"),
                    header_of(curl, "Location")};
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &resource.status);
  if (resource.etag.empty()) resource.etag = text_at(resource.body, "/@odata.etag");
  if (resource.status < 300 || contains(expected, resource.status)) return resource;
  return engine_failure(
      fmt::format("{} answers {}: {}", uri, resource.status, messages_of(resource.body)), "");
}

std::string text_at(const Json& body, const char* pointer) {
  const Json::json_pointer place(pointer);
  return body.is_object() && body.contains(place) && body[place].is_string()
             ? body[place].get<std::string>()
             : "";
}

std::string messages_of(const Json& body) {
  for (const char* pointer :
       {"/error/@Message.ExtendedInfo/0/Message", "/error/message", "/Messages/0/Message"}) {
    if (std::string text = text_at(body, pointer); !text.empty()) return text;
  }
  return "it gives no reason";
}

}  // namespace hetq::redfish
