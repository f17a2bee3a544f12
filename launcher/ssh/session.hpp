// What a connection reports, whether libssh2 or a child process carries it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace muster::ssh {

/// None of these may destroy the session. `on_exit` is its last.
struct SessionEvents {
  std::function<void(std::string_view)> on_output;
  std::function<void(std::string_view)> on_errors;
  std::function<void(int exit_code)> on_exit;
};

}  // namespace muster::ssh
