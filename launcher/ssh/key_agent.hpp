// A client of ssh-agent. libssh2's own blocks, so one slow or stale agent would freeze every host, and Ctrl-C too.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launcher/os/event_loop.hpp"

namespace muster::ssh {

/// Takes one request at a time. An agent that is absent or refuses gives an empty answer.
class KeyAgent {
 public:
  KeyAgent(os::EventLoop& loop, const std::string& socket_path);

  void list_keys(std::function<void(std::vector<std::string>)> on_keys);

  /// RSA keys sign with SHA-512.
  void sign(std::string_view key, std::string_view data, std::function<void(std::string)> on_signature);

  bool busy() const { return on_answer_ != nullptr; }

 private:
  void ask(const std::string& request, char answer_type, std::function<void(std::string_view)> on_answer);
  void receive();

  os::Fd socket_;
  os::Watch watch_;
  os::Timer failed_;
  char answer_type_ = 0;
  std::string received_;
  std::function<void(std::string_view)> on_answer_;
};

}  // namespace muster::ssh
