#include "sys/loop.hpp"

#include <sys/signalfd.h>

#include <asio/io_context.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <list>

#include "sys/socket.hpp"

// NOLINTBEGIN(misc-no-recursion): a handler that starts the next operation does not call it.
namespace hetq {
namespace {

using Protocol = asio::local::stream_protocol;

constexpr size_t kReadBytes = size_t{16} << 10;
constexpr size_t kUncountedBytes = size_t{64} << 10;

class SocketLink final : public Link, public std::enable_shared_from_this<SocketLink> {
 public:
  SocketLink(asio::io_context& loop, Fd socket, Rules rules)
      : socket_(loop, Protocol(), socket.release()), rules_(std::move(rules)) {
    socket_.non_blocking(true);
  }
  SocketLink(const SocketLink&) = delete;
  SocketLink& operator=(const SocketLink&) = delete;
  ~SocketLink() override {
    if (rules_.allowance) *rules_.allowance += counted_;
  }

  void send(std::string_view payload) override {
    if (!socket_.is_open()) return;
    unsent_ += make_frame(payload);
    if (!writing_) write();
  }

  void close() override {
    std::error_code ignored;
    static_cast<void>(socket_.close(ignored));
  }

  void read() {
    socket_.async_read_some(asio::buffer(chunk_),
                            [self = shared_from_this()](std::error_code error, size_t count) {
                              if (error) return self->end();
                              self->received_.append(self->chunk_.data(), count);
                              self->deliver();
                            });
  }

 private:
  void deliver() {
    while (socket_.is_open() && received_.size() >= kFrameHeaderBytes) {
      const size_t size = frame_size(received_);
      if (size > rules_.longest_frame) return end();
      if (received_.size() < kFrameHeaderBytes + size) break;
      const std::string bytes =
          std::exchange(received_, received_.substr(kFrameHeaderBytes + size));
      rules_.on_frame(std::string_view(bytes).substr(kFrameHeaderBytes, size));
    }
    if (!within_allowance()) return end();
    if (socket_.is_open()) read();
  }

  /// A failure to send is left for the reader to find, after what the other end has sent.
  void write() {
    std::error_code error;
    while (!unsent_.empty() && !error)
      unsent_.erase(0, socket_.write_some(asio::buffer(unsent_), error));
    writing_ = error == asio::error::would_block;
    if (!writing_) unsent_ = std::string();
    if (!within_allowance())
      static_cast<void>(socket_.shutdown(Protocol::socket::shutdown_both, error));
    if (!writing_) return;
    socket_.async_wait(Protocol::socket::wait_write,
                       [self = shared_from_this()](std::error_code failed) {
                         if (!failed) self->write();
                       });
  }

  bool within_allowance() {
    if (!rules_.allowance) return true;
    const size_t held = received_.size() + unsent_.size();
    const auto count = static_cast<int64_t>(held > kUncountedBytes ? held : 0);
    *rules_.allowance -= count - std::exchange(counted_, count);
    return count == 0 || *rules_.allowance >= 0;
  }

  void end() {
    if (!socket_.is_open()) return;
    close();
    rules_.on_end();
  }

  Protocol::socket socket_;
  Rules rules_;
  std::array<char, kReadBytes> chunk_{};
  std::string received_;
  std::string unsent_;
  bool writing_ = false;
  int64_t counted_ = 0;
};

class LoopTimer final : public Timer {
 public:
  explicit LoopTimer(asio::io_context& loop) : timer_(loop) {}

  void set(std::chrono::milliseconds delay, std::function<void()> action) override {
    // A wait that has expired cannot be cancelled, so its handler checks that it is still wanted.
    action_ = std::make_shared<std::function<void()>>(std::move(action));
    timer_.expires_after(std::min<std::chrono::milliseconds>(delay, std::chrono::years(100)));
    timer_.async_wait([wanted = std::weak_ptr(action_)](std::error_code) {
      if (const auto due = wanted.lock()) (*due)();
    });
  }

  void cancel() override { action_.reset(); }

 private:
  asio::steady_timer timer_;
  std::shared_ptr<std::function<void()>> action_;
};

struct Listener {
  Protocol::acceptor acceptor;
  LoopTimer pause;
  std::function<void(Fd)> action;

  void accept() {
    acceptor.async_wait(Protocol::acceptor::wait_read, [this](std::error_code) {
      constexpr int kMostAtOnce = 64;
      for (int count = 0; count < kMostAtOnce; ++count) {
        Fd socket(accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_CLOEXEC));
        if (!socket && errno == EAGAIN) break;
        // Out of descriptors, most likely: trying again at once would only spin.
        if (!socket) return pause.set(std::chrono::milliseconds(100), [this] { accept(); });
        action(std::move(socket));
      }
      accept();
    });
  }
};

struct SignalReader {
  asio::posix::stream_descriptor descriptor;
  std::function<void(int)> action;
  signalfd_siginfo info{};

  void read() {
    descriptor.async_read_some(asio::buffer(&info, sizeof info),
                               [this](std::error_code error, size_t) {
                                 if (error) return;
                                 action(static_cast<int>(info.ssi_signo));
                                 read();
                               });
  }
};

}  // namespace

struct Loop::State {
  asio::io_context loop{1};
  std::list<Listener> listeners;
  std::list<SignalReader> signal_readers;
};

Loop::Loop() : state_(std::make_unique<State>()) {}
Loop::~Loop() = default;

void Loop::run() { state_->loop.run(); }
void Loop::stop() { state_->loop.stop(); }
void Loop::post(std::function<void()> action) { asio::post(state_->loop, std::move(action)); }

std::shared_ptr<Link> Loop::link(Fd socket, Link::Rules rules) {
  auto made = std::make_shared<SocketLink>(state_->loop, std::move(socket), std::move(rules));
  made->read();
  return made;
}

std::unique_ptr<Timer> Loop::timer() { return std::make_unique<LoopTimer>(state_->loop); }

void Loop::on_connection(Fd listener, std::function<void(Fd)> action) {
  Listener& added = state_->listeners.emplace_back(Listener{
      {state_->loop, Protocol(), listener.release()}, LoopTimer(state_->loop), std::move(action)});
  added.acceptor.native_non_blocking(true);
  added.accept();
}

void Loop::on_signal(Fd signals, std::function<void(int)> action) {
  state_->signal_readers
      .emplace_back(SignalReader{{state_->loop, signals.release()}, std::move(action)})
      .read();
}

}  // namespace hetq
// NOLINTEND(misc-no-recursion)
