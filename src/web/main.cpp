// hetq-serve, which `hetq serve` becomes. Its arguments are that command's, as --name=value.
#include <fmt/format.h>
#include <unistd.h>

#include <list>

#include "site/model_file.hpp"
#include "sys/file.hpp"
#include "sys/host.hpp"
#include "web/routes.hpp"

namespace hetq::web {
namespace {

struct Address {
  std::string host = "127.0.0.1";
  int port = 8437;

  [[nodiscard]] bool is_loopback() const {
    return host.starts_with("127.") || host == "::1" || host == "localhost";
  }
};

Result<Address> read_address(std::string_view text) {
  Address address;
  if (text.empty()) return address;
  const size_t colon = text.rfind(':');
  const auto port = to_integer(text.substr(colon + 1));
  if (!(port >= 0 && port <= UINT16_MAX))
    return at("--listen", bad_input(fmt::format("'{}' has no port", text),
                                    "Write PORT or ADDRESS:PORT, such as 0.0.0.0:8437."));
  address.port = static_cast<int>(*port);
  if (colon != std::string_view::npos && colon > 0) address.host = text.substr(0, colon);
  std::erase_if(address.host, [](char c) { return c == '[' || c == ']'; });
  return address;
}

void log_line(std::string_view text) {
  for (const std::string_view line : split(text, '\n'))
    write_all(STDERR_FILENO, "hetq: " + printable(line) + "\n");
}

Result<PageSettings> read_page_settings(const Settings& options) {
  PageSettings settings{.show_names = find_setting(options, "show-names") != nullptr,
                        .log = log_line};
  settings.interval = HETQ_TRY(read_interval(options, settings.interval));
  if (const std::string folder = value_of(options, "models"); !folder.empty()) {
    setenv("HF_HUB_CACHE", folder.c_str(), 1);
    settings.models = cached_models();
    if (settings.models.empty())
      return at("--models", bad_input(folder + " holds no model",
                                      "Name a Hugging Face cache: a folder with models--* in it."));
  }
  return settings;
}

Status serve(const Settings& options) {
  const Address address = HETQ_TRY(read_address(value_of(options, "listen")));
  const PageSettings settings = HETQ_TRY(read_page_settings(options));
  std::list<Lookout> lookouts;
  for (Target& target : HETQ_TRY(open_targets(options))) {
    // An engine may yet come up, but a file that cannot be read needs the operator.
    Status first = lookouts.emplace_back(std::move(target), settings).read();
    if (!first && first.error().kind != ErrorKind::kEngine) return first;
  }
  for (Lookout& lookout : lookouts) lookout.keep_reading();
  const auto reply = [&](const HttpRequest& request) {
    std::vector<Reading> readings;
    for (const Lookout& lookout : lookouts) readings.push_back(lookout.latest());
    return reply_to(request, readings, settings, clock_now());
  };
  // Another site's page could otherwise read this one, under a name that it points at loopback.
  Strings names = split_list(lower(value_of(options, "host-name")));
  names.insert(names.end(), {"localhost", "127.0.0.1", "[::1]", address.host, ""});
  const auto quick = [&](const HttpRequest& request) -> std::optional<HttpReply> {
    if (address.is_loopback() && !contains(names, lower(request.host)))
      return HttpReply{.status = 403, .body = "To serve this host name, give it to --host-name.\n"};
    return asks_picker(request) ? std::nullopt : std::optional(reply(request));
  };
  const auto announce = [&](int port) {
    const std::string host = address.host.contains(":") ? "[" + address.host + "]" : address.host;
    log_line(fmt::format("serving http://{}:{}/", host, port));
  };
  HETQ_TRY(serve_http(address.host, address.port, {quick, reply, announce}));
  _exit(0);  // Without waiting for an engine that hangs.
}

}  // namespace
}  // namespace hetq::web

int main(int count, char** words) {
  using namespace hetq;
  const Error error = web::serve(settings_of({words + 1, words + count})).error();
  web::log_line(describe(error));
  return static_cast<int>(error.kind);
}
