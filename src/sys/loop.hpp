// An event loop for framed sockets and timers. It keeps Asio in one file.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "sys/file.hpp"

namespace hetq {

/// A connection that carries frames. Sending never blocks.
class Link {
 public:
  struct Rules {
    size_t longest_frame = 0;
    std::function<void(std::string_view)> on_frame;
    /// Called once, when the other end leaves or breaks a rule. Not after close().
    std::function<void()> on_end;
    /// Bytes that the links which share it may still buffer. Small frames are not counted.
    std::shared_ptr<int64_t> allowance;
  };

  virtual ~Link() = default;
  virtual void send(std::string_view payload) = 0;
  /// Drops whatever has not been sent.
  virtual void close() = 0;
};

class Timer {
 public:
  virtual ~Timer() = default;
  /// Replaces any earlier action.
  virtual void set(std::chrono::milliseconds delay, std::function<void()> action) = 0;
  virtual void cancel() = 0;
};

class Loop {
 public:
  Loop();
  ~Loop();

  void run();
  void stop();
  /// The only call that other threads may make. The action runs after the events that are ready.
  void post(std::function<void()> action);

  /// It lives until it ends or is closed.
  std::shared_ptr<Link> link(Fd socket, Link::Rules rules);
  std::unique_ptr<Timer> timer();
  void on_connection(Fd listener, std::function<void(Fd)> action);
  /// `signals` is a signalfd.
  void on_signal(Fd signals, std::function<void(int)> action);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hetq
