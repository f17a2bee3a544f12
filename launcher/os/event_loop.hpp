// One thread's events, over Boost.Asio, which is slow to compile and so stays out of headers.
//
// Destroying a Watch or a Timer cancels its callback. That is safe anywhere, even inside the callback, so an object
// that owns its watches and timers may capture `this` in them.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "launcher/os/fd.hpp"

namespace muster::os {

using Callback = std::function<void()>;
using Clock = std::chrono::steady_clock;

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// Runs callbacks until `stop`. It may be called again. An exception from a callback comes out here.
  void run();
  void stop();

  /// The one call that other threads may make.
  void post(Callback callback);

 private:
  friend class Watch;
  friend class Timer;
  struct State;
  std::unique_ptr<State> state_;
};

/// Waits on a descriptor, which it does not own: destroy the watch first. A descriptor has at most one watch,
/// and waiting makes it non-blocking.
/// Each wait fires once, as soon as the descriptor is ready, also if it is ready already. Asking again while a wait
/// is pending only replaces its callback, and an empty callback cancels it.
class Watch {
 public:
  Watch(EventLoop& loop, int fd);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  void when_readable(Callback callback);
  void when_writable(Callback callback);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

class Timer {
 public:
  explicit Timer(EventLoop& loop);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  /// Replaces any earlier wait. With no delay, the callback runs once the present one has returned.
  void start(Clock::duration delay, Callback callback);
  void cancel();
  bool running() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Blocks signals and delivers them as events. Make it before any thread, which then inherits the mask.
class Signals {
 public:
  Signals(EventLoop& loop, const std::vector<int>& signals, std::function<void(int)> on_signal);

 private:
  void deliver();

  Fd fd_;
  Watch watch_;
  std::function<void(int)> on_signal_;
};

}  // namespace muster::os
