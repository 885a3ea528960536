#include "web/http.hpp"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <thread>

#include "sys/file.hpp"

namespace hetq::web {
namespace {

constexpr size_t kLongestRequest = size_t{32} << 10;
constexpr size_t kMostWaiting = 32;
constexpr int kIdleSeconds = 60;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void send_reply(evhttp_request* request, const HttpReply& reply) {
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", (reply.type + "; charset=utf-8").c_str());
  evhttp_add_header(headers, "Content-Security-Policy",
                    "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
                    "img-src data:; form-action 'self'; base-uri 'none'");
  evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
  evhttp_add_header(headers, "Cache-Control", "no-cache");
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
    evbuffer_add(evhttp_request_get_output_buffer(request), reply.body.data(), reply.body.size());
  evhttp_send_reply(request, reply.status, nullptr, nullptr);
}

std::optional<HttpRequest> read_http_request(evhttp_request* request) {
  const auto text = [](const char* or_null) { return or_null != nullptr ? or_null : ""; };
  const evhttp_uri* uri = evhttp_request_get_evhttp_uri(request);
  HttpRequest read{text(evhttp_request_get_host(request)), text(evhttp_uri_get_path(uri))};
  evkeyvalq pairs{};
  if (evhttp_parse_query_str(text(evhttp_uri_get_query(uri)), &pairs) != 0) return std::nullopt;
  for (const evkeyval* pair = pairs.tqh_first; pair != nullptr; pair = pair->next.tqe_next)
    read.query[pair->key] = pair->value;
  evhttp_clear_headers(&pairs);
  return read;
}

/// Holds the requests that take time, so that the page and the metrics never wait for them.
class SlowLane {
 public:
  SlowLane(event_base* base, const HttpService& service)
      : service_(service),
        wake_(event_new(base, -1, 0, &SlowLane::send_done, this), event_free),
        thread_([this](const std::stop_token& stop) { work(stop); }) {}

  void take(evhttp_request* request) {
    std::optional<HttpRequest> read = read_http_request(request);
    const std::optional<HttpReply> reply =
        read ? service_.quick(*read) : HttpReply{.status = 400, .body = "Write ?NAME=VALUE.\n"};
    if (reply) return send_reply(request, *reply);
    const std::lock_guard lock(mutex_);
    if (waiting_.size() >= kMostWaiting)
      return send_reply(request, {.status = 503, .body = "Too many are asking. Try again soon.\n"});
    waiting_.emplace_back(request, std::move(*read));
    more_.notify_one();
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (more_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
      const auto next = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      HttpReply reply = service_.slow(next.second);
      lock.lock();
      done_.emplace_back(next.first, std::move(reply));
      event_active(wake_.get(), 0, 0);
    }
  }

  static void send_done(evutil_socket_t /*none*/, short /*what*/, void* self) {
    auto& lane = *static_cast<SlowLane*>(self);
    const std::lock_guard lock(lane.mutex_);
    for (const auto& [request, reply] : std::exchange(lane.done_, {})) send_reply(request, reply);
  }

  const HttpService& service_;
  std::mutex mutex_;
  std::condition_variable_any more_;
  std::deque<std::pair<evhttp_request*, HttpRequest>> waiting_;
  std::vector<std::pair<evhttp_request*, HttpReply>> done_;
  Owned<event> wake_;
  std::jthread thread_;
};

/// While a reply is on its way, libevent would buffer all that the client sends.
bufferevent* bounded_connection(event_base* base, void* /*unused*/) {
  bufferevent* connection = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
  bufferevent_setwatermark(connection, EV_READ, 0, 2 * kLongestRequest);
  return connection;
}

/// With no descriptor left, accepting would fail again at once.
void rest_listener(evconnlistener* listener, void* /*unused*/) {
  const timeval rest{1, 0};
  evconnlistener_disable(listener);
  event_base_once(
      evconnlistener_get_base(listener), -1, EV_TIMEOUT,
      [](evutil_socket_t, short, void* same) {
        evconnlistener_enable(static_cast<evconnlistener*>(same));
      },
      listener, &rest);
}

int port_of(evhttp_bound_socket* bound) {
  sockaddr_in6 name{};  // The port is in the same place in both families.
  socklen_t size = sizeof name;
  getsockname(evhttp_bound_socket_get_fd(bound), reinterpret_cast<sockaddr*>(&name), &size);
  return ntohs(name.sin6_port);
}

}  // namespace

Status serve_http(const std::string& address, int port, const HttpService& service) {
  evthread_use_pthreads();
  event_set_log_callback([](int, const char*) {});
  const Owned<event_base> base(event_base_new(), event_base_free);
  const Owned<evhttp> http(evhttp_new(base.get()), evhttp_free);
  SlowLane lane(base.get(), service);
  evhttp_set_allowed_methods(http.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_max_headers_size(http.get(), kLongestRequest);
  evhttp_set_max_body_size(http.get(), 0);
  evhttp_set_timeout(http.get(), kIdleSeconds);
  evhttp_set_bevcb(http.get(), bounded_connection, nullptr);
  evhttp_set_gencb(
      http.get(),
      [](evhttp_request* request, void* same) { static_cast<SlowLane*>(same)->take(request); },
      &lane);
  errno = EADDRNOTAVAIL;
  evhttp_bound_socket* bound =
      evhttp_bind_socket_with_handle(http.get(), address.c_str(), static_cast<uint16_t>(port));
  if (bound == nullptr)
    return engine_failure(fmt::format("cannot listen on {} port {}: {}", address, port, os_error()),
                          "Name another with --listen.");
  evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), rest_listener);
  // A handler, unlike SIG_IGN, is not handed on to Slurm's commands.
  std::signal(SIGPIPE, [](int) {});
  std::vector<Owned<event>> signals;
  for (const int number : {SIGINT, SIGTERM}) {
    const auto stop = [](evutil_socket_t, short, void* same) {
      event_base_loopbreak(static_cast<event_base*>(same));
    };
    signals.emplace_back(evsignal_new(base.get(), number, stop, base.get()), event_free);
    event_add(signals.back().get(), nullptr);
  }
  service.on_listening(port_of(bound));
  event_base_dispatch(base.get());
  return {};
}

}  // namespace hetq::web
