// The two ways in which an agent writes to a rank.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launcher/os/event_loop.hpp"

namespace muster::agent {

/// Feeds a rank's standard input. The leader's credit bounds what waits here.
class InputPipe {
 public:
  InputPipe(os::EventLoop& loop, os::Fd sink, std::function<void(size_t)> on_written);

  void add(std::string_view bytes, bool ends);

  /// -1 once the input has ended.
  int descriptor() const { return sink_.get(); }

 private:
  void write();

  os::Fd sink_;
  std::optional<os::Watch> watch_;
  std::function<void(size_t)> on_written_;
  std::string unwritten_;
  bool ending_ = false;
};

/// A rank's PMI-1 socket.
class PmiSocket {
 public:
  /// `on_bytes` returns false to hang up.
  PmiSocket(os::EventLoop& loop, os::Fd socket, std::function<bool(std::string_view)> on_bytes);

  /// A rank waits for each reply, so there is always room for one.
  void send(std::string_view line);

  /// Takes what has arrived, without waiting.
  void read();

 private:
  os::Fd socket_;
  std::optional<os::Watch> watch_;
  std::function<bool(std::string_view)> on_bytes_;
};

}  // namespace muster::agent
