#include "launcher/streams/writer.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace muster::streams {
namespace {

/// By default the C library gives each large piece's memory back at once, and the next must fault it in again. That is
/// a third of the leader's work on heavy output.
void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 4 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

}  // namespace

struct Writer::Shared : std::enable_shared_from_this<Shared> {
  os::Fd fd;
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<std::string> queue;
  /// Null once the writer is gone.
  Writer* owner = nullptr;

  void write_until_abandoned() {
    constexpr int kLargePipeBytes = 1 << 20;
    bool enlarged = false;
    int error = 0;
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [&] { return !queue.empty() || owner == nullptr; });
      if (owner == nullptr) return;
      const std::vector<std::string> batch = std::exchange(queue, {});
      lock.unlock();
      for (const std::string& bytes : batch) {
        if (bytes.size() > kLargePipeBytes / 16 && !std::exchange(enlarged, true)) {
          ::fcntl(fd.get(), F_SETPIPE_SZ, kLargePipeBytes);
          keep_freed_memory();
        }
        if (error == 0) error = os::write_all(fd.get(), bytes);
      }
      lock.lock();
      if (owner == nullptr) return;
      owner->loop_.post([shared = shared_from_this(), count = batch.size(), error] {
        if (shared->owner != nullptr) shared->owner->written(count, error);
      });
    }
  }
};

Writer::Writer(os::EventLoop& loop, os::Fd fd, std::function<void(int)> on_error)
    : loop_(loop), on_error_(std::move(on_error)), shared_(std::make_shared<Shared>()) {
  struct stat status{};
  is_file_ = ::fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode);
  shared_->fd = std::move(fd);
  shared_->owner = this;
}

Writer::~Writer() {
  const std::lock_guard lock(shared_->mutex);
  shared_->owner = nullptr;
  shared_->changed.notify_one();
}

void Writer::write(std::string bytes, Receipt receipt) {
  if (!on_error_ || bytes.empty()) return;
  if (is_file_) return fail(os::write_all(shared_->fd.get(), bytes));
  if (!std::exchange(has_thread_, true)) std::thread([shared = shared_] { shared->write_until_abandoned(); }).detach();
  receipts_.push_back(std::move(receipt));
  const std::lock_guard lock(shared_->mutex);
  shared_->queue.push_back(std::move(bytes));
  shared_->changed.notify_one();
}

void Writer::flush() {
  // Closing any descriptor of a file flushes it, so a copy will do, and a report can still follow.
  if (is_file_ && ::close(::dup(shared_->fd.get())) != 0 && errno != EBADF) fail(errno);
}

void Writer::written(size_t count, int error) {
  fail(error);
  while (count-- > 0) {
    const Receipt released = std::move(receipts_.front());
    receipts_.pop_front();
  }
}

void Writer::fail(int error) {
  if (error != 0 && on_error_) std::exchange(on_error_, nullptr)(error);
}

}  // namespace muster::streams
