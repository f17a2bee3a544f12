#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "launcher/os/event_loop.hpp"
#include "launcher/ssh/target.hpp"

struct addrinfo;

namespace muster::ssh {

/// Looks a host's name up and connects to the first of its addresses that answers, without blocking.
class Dialer {
 public:
  /// Gets a connected socket, or none and the cause.
  using OnEnd = std::function<void(os::Fd, const std::string& cause)>;

  Dialer(os::EventLoop& loop, const Target& target, OnEnd on_end);

 private:
  struct Lookup;

  void try_address(const addrinfo* address, int last_error);

  os::EventLoop& loop_;
  OnEnd on_end_;
  std::shared_ptr<Lookup> lookup_;
  os::Fd socket_;
  std::optional<os::Watch> watch_;
  os::Timer next_address_;
};

}  // namespace muster::ssh
