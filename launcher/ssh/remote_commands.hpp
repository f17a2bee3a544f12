#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "launcher/os/event_loop.hpp"

namespace muster::ssh {

struct RemoteCommand {
  std::string host;
  /// Empty: as the user's ssh configuration says.
  std::string user;
  /// They get quoted for the login shell. Others on the host can see them, so secrets go in `input`.
  std::vector<std::string> arguments;
  /// Its standard input, which then ends.
  std::string input;
};

struct RemoteResult {
  /// Why the command could not be started or its connection broke: one line that names the host, the cause and the
  /// next step. Empty if the command ran to its end.
  std::string failure;
  int exit_code = 0;
  /// The last few kB that it and the login scripts wrote to standard error. Standard output is dropped.
  std::string errors;
};

/// Runs commands on many hosts at once, from the loop's thread. Destroying it drops the connections without waiting.
class RemoteCommands {
 public:
  /// `on_end` gets an index into `commands`, once for each, always from the loop. It must not destroy this object.
  RemoteCommands(os::EventLoop& loop, std::vector<RemoteCommand> commands,
                 std::function<void(size_t, const RemoteResult&)> on_end);
  ~RemoteCommands();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace muster::ssh
