#pragma once

#include <libssh2.h>

#include <chrono>
#include <optional>
#include <string>

#include "launcher/ssh/dialer.hpp"
#include "launcher/ssh/known_hosts.hpp"
#include "launcher/ssh/login.hpp"
#include "launcher/ssh/session.hpp"

namespace muster::ssh {

/// Runs one command through libssh2.
class DirectSession {
 public:
  /// Either of these comes instead of `on_exit`.
  struct Events : SessionEvents {
    /// The command was not sent, and the ssh program may do better or will say why not.
    os::Callback on_doubt;
    std::function<void(const std::string& cause)> on_failure;
  };

  /// `command` and `input` must outlive this.
  DirectSession(os::EventLoop& loop, KnownHosts& known_hosts, Target target, std::string_view command,
                std::string_view input, Events events);
  DirectSession(const DirectSession&) = delete;
  DirectSession& operator=(const DirectSession&) = delete;
  ~DirectSession();

  void start(std::chrono::seconds connect_timeout);

 private:
  enum class Step { handshake, log_in, open_channel, send_command, exchange, wait_for_close, ended };

  void begin_handshake(os::Fd socket, const std::string& host_key_type);
  void advance();
  int take_step();
  int shake_hands();
  int exchange();
  int send_input();
  int receive(int stream, const std::function<void(std::string_view)>& deliver);
  int exit_code() const;
  void wait_for_socket();
  void stop();

  os::EventLoop& loop_;
  KnownHosts& known_hosts_;
  const Target target_;
  std::string_view command_;
  std::string_view unsent_input_;
  bool input_ended_ = false;
  Events events_;

  Step step_ = Step::handshake;
  Login login_;
  std::optional<Dialer> dialer_;
  os::Fd socket_;
  std::optional<os::Watch> watch_;
  os::Timer connect_deadline_;
  os::Timer next_round_;
  LIBSSH2_SESSION* session_ = nullptr;
  LIBSSH2_CHANNEL* channel_ = nullptr;
};

}  // namespace muster::ssh
