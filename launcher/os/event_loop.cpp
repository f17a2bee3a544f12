#include "launcher/os/event_loop.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "launcher/os/failure.hpp"

namespace muster::os {

namespace asio = boost::asio;

struct EventLoop::State {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{context.get_executor()};
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
  state_->context.run();
  state_->context.restart();
}

void EventLoop::stop() { state_->context.stop(); }
void EventLoop::post(Callback callback) { asio::post(state_->context, std::move(callback)); }

struct Watch::State : std::enable_shared_from_this<State> {
  using Descriptor = asio::posix::stream_descriptor;
  struct Wait {
    Callback callback;
    bool pending = false;
  };

  State(asio::io_context& context, int fd) : descriptor(context, fd) {}

  void start(Wait& wait, Descriptor::wait_type kind, Callback callback) {
    wait.callback = std::move(callback);
    if (!wait.callback || std::exchange(wait.pending, true)) return;
    descriptor.async_wait(kind, [alive = shared_from_this(), &wait](const boost::system::error_code&) {
      wait.pending = false;
      if (const Callback ready = std::exchange(wait.callback, nullptr)) ready();
    });
  }

  Descriptor descriptor;
  Wait read;
  Wait write;
};

Watch::Watch(EventLoop& loop, int fd) : state_(std::make_shared<State>(loop.state_->context, fd)) {}

Watch::~Watch() {
  state_->read.callback = state_->write.callback = nullptr;
  state_->descriptor.release();
}

void Watch::when_readable(Callback callback) {
  state_->start(state_->read, State::Descriptor::wait_read, std::move(callback));
}

void Watch::when_writable(Callback callback) {
  state_->start(state_->write, State::Descriptor::wait_write, std::move(callback));
}

struct Timer::State {
  explicit State(asio::io_context& context) : timer(context) {}

  asio::steady_timer timer;
  Callback callback;
  uint64_t generation = 0;
};

Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(loop.state_->context)) {}
Timer::~Timer() { cancel(); }

void Timer::start(Clock::duration delay, Callback callback) {
  cancel();
  state_->callback = std::move(callback);
  auto fire = [state = state_, generation = state_->generation](auto&&...) {
    if (state->generation == generation) std::exchange(state->callback, nullptr)();
  };
  if (delay <= Clock::duration::zero()) return asio::post(state_->timer.get_executor(), std::move(fire));
  state_->timer.expires_after(delay);
  state_->timer.async_wait(std::move(fire));
}

void Timer::cancel() {
  ++state_->generation;
  state_->callback = nullptr;
  state_->timer.cancel();
}

bool Timer::running() const { return state_->callback != nullptr; }

namespace {

Fd open_signal_fd(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return Fd(check(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
}

}  // namespace

Signals::Signals(EventLoop& loop, const std::vector<int>& signals, std::function<void(int)> on_signal)
    : fd_(open_signal_fd(signals)), watch_(loop, fd_.get()), on_signal_(std::move(on_signal)) {
  watch_.when_readable([this] { deliver(); });
}

void Signals::deliver() {
  signalfd_siginfo received{};
  const bool got_one = ::read(fd_.get(), &received, sizeof received) == sizeof received;
  watch_.when_readable([this] { deliver(); });
  if (got_one) on_signal_(static_cast<int>(received.ssi_signo));
}

}  // namespace muster::os
