// Agents on SSH hosts that lack Muster. Each gets the bundle once, and keeps it in the user's cache under its hash.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "launcher/os/bundle.hpp"
#include "launcher/ssh/remote_commands.hpp"

namespace muster::starters {

/// Whether a remote shell could not find the command, or its loader a library.
bool lacks_command(const ssh::RemoteResult& result);

class BundledAgents {
 public:
  using OnEnd = std::function<void(const ssh::RemoteResult&)>;

  explicit BundledAgents(os::EventLoop& loop) : loop_(loop) {}

  /// Tries `agent` again, with the bundle's program in place of its own.
  void start(ssh::RemoteCommand agent, const OnEnd& on_end);

 private:
  void run(ssh::RemoteCommand command, OnEnd on_end);

  os::EventLoop& loop_;
  std::optional<os::Bundle> bundle_;
  std::list<ssh::RemoteCommands> commands_;
};

}  // namespace muster::starters
