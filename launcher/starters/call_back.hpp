#pragma once

#include <optional>

#include "launcher/leader/leader.hpp"
#include "launcher/wire/secure_link.hpp"

namespace muster::starters {

std::string agent_program();

/// Where a leader waits for agents that something else starts, and that call it back.
class CallBack {
 public:
  CallBack(os::EventLoop& loop, leader::Leader& leader);

  /// What such an agent reads on standard input. It holds the job's key.
  std::string order(size_t index = 0);

 private:
  wire::AgentOrder order_;
  std::optional<wire::SecureListener> listener_;
};

/// Waits a little for a child that should be ending. False if it has not.
bool reap_soon(os::EventLoop& loop, pid_t child);

}  // namespace muster::starters
