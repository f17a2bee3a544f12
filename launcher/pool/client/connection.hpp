#pragma once

#include <deque>
#include <optional>

#include "launcher/wire/control.pb.h"
#include "launcher/wire/link.hpp"

namespace muster::pool {

/// A blocking link to a scheduler's control socket.
class Connection {
 public:
  explicit Connection(os::Fd socket);

  /// Returns once the request is on its way.
  void send(const wire::Request& request);

  /// Nothing if the scheduler has gone. A refusal is thrown as a Failure.
  std::optional<wire::Reply> receive();

  /// Whether `receive` would return at once, after waiting at most `patience` for that.
  bool wait(os::Clock::duration patience);

 private:
  os::EventLoop loop_;
  wire::Link link_;
  std::deque<wire::Reply> replies_;
  bool closed_ = false;
  std::string fault_;
};

}  // namespace muster::pool
