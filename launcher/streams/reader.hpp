#pragma once

#include <functional>
#include <memory>
#include <string>

#include "launcher/os/event_loop.hpp"

namespace muster::streams {

/// Reads a rank's standard input, no further ahead than the rank has room for. Like a Writer, it leaves a pipe or a
/// terminal blocking, and gives it a thread.
class Reader {
 public:
  /// `on_bytes` gets nothing at the end, with an errno if that was a fault.
  Reader(os::EventLoop& loop, os::Fd fd, std::function<void(std::string, int)> on_bytes);
  ~Reader();

  /// That many of the bytes given have been passed on.
  void add_credit(size_t bytes);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace muster::streams
