#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "launcher/os/event_loop.hpp"

namespace muster::streams {

/// Released, on the loop's thread, once the bytes that it came with have been written or dropped.
using Receipt = std::shared_ptr<void>;

/// Writes to a descriptor without holding up the loop. A pipe or a terminal is shared with other programs, and must not
/// be made non-blocking under them, so it gets a thread.
class Writer {
 public:
  /// `on_error` gets an errno, once. Later writes are dropped.
  Writer(os::EventLoop& loop, os::Fd fd, std::function<void(int)> on_error);
  /// Does not wait for a write that is stuck.
  ~Writer();

  void write(std::string bytes, Receipt receipt);

  /// A network file system reports a full disk only now.
  void flush();

 private:
  struct Shared;

  void fail(int error);
  void written(size_t count, int error);

  os::EventLoop& loop_;
  std::function<void(int)> on_error_;
  std::shared_ptr<Shared> shared_;
  bool is_file_ = false;
  bool has_thread_ = false;
  std::deque<Receipt> receipts_;
};

}  // namespace muster::streams
