#include "launcher/streams/reader.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

namespace muster::streams {
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr size_t kWindowBytes = 4 * kChunkBytes;

/// With SIGTTIN blocked, a job in the background gets EIO from its terminal instead of being stopped.
/// Nothing announces its return to the foreground.
ssize_t read_when_allowed(int fd, std::string& buffer) {
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
    if (count < 0 && errno == EAGAIN) {
      pollfd wanted{fd, POLLIN, 0};
      ::poll(&wanted, 1, -1);
    } else if (count < 0 && errno == EIO && ::tcgetpgrp(fd) > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    } else {
      return count;
    }
  }
}

}  // namespace

struct Reader::Shared : std::enable_shared_from_this<Shared> {
  os::Fd fd;
  std::function<void(std::string, int)> on_bytes;
  bool is_file = false;
  bool ended = false;
  std::mutex mutex;
  std::condition_variable changed;
  size_t credit = kWindowBytes;
  /// Null once the reader is gone.
  os::EventLoop* loop = nullptr;

  void read_chunk() {
    std::string bytes(kChunkBytes, '\0');
    const ssize_t count = read_when_allowed(fd.get(), bytes);
    const int error = count < 0 ? errno : 0;
    ended = count <= 0;
    bytes.resize(ended ? 0 : count);
    const std::lock_guard lock(mutex);
    credit -= bytes.size();
    if (loop == nullptr) return;
    loop->post([shared = shared_from_this(), bytes = std::move(bytes), error]() mutable {
      if (shared->loop != nullptr) shared->on_bytes(std::move(bytes), error);
    });
  }

  void read_in_thread() {
    sigset_t terminal_stop;
    sigemptyset(&terminal_stop);
    sigaddset(&terminal_stop, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &terminal_stop, nullptr);
    while (!ended && wait_for_credit()) read_chunk();
  }

  bool wait_for_credit() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return credit >= kChunkBytes || loop == nullptr; });
    return loop != nullptr;
  }
};

Reader::Reader(os::EventLoop& loop, os::Fd fd, std::function<void(std::string, int)> on_bytes)
    : shared_(std::make_shared<Shared>()) {
  struct stat status{};
  shared_->is_file = ::fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode);
  shared_->fd = std::move(fd);
  shared_->on_bytes = std::move(on_bytes);
  shared_->loop = &loop;
  if (!shared_->is_file) std::thread([shared = shared_] { shared->read_in_thread(); }).detach();
  add_credit(0);
}

Reader::~Reader() {
  const std::lock_guard lock(shared_->mutex);
  shared_->loop = nullptr;
  shared_->changed.notify_one();
}

void Reader::add_credit(size_t bytes) {
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->credit += bytes;
    shared_->changed.notify_one();
  }
  while (shared_->is_file && !shared_->ended && shared_->credit >= kChunkBytes) shared_->read_chunk();
}

}  // namespace muster::streams
