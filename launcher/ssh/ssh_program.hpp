#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "launcher/os/process.hpp"
#include "launcher/ssh/config.hpp"
#include "launcher/ssh/session.hpp"

namespace muster::ssh {

/// What ssh exits with when it fails itself.
constexpr int kSshFailed = 255;

/// Options under which ssh runs one command, asks nothing and forwards nothing.
std::vector<std::string> unattended_options(const Settings& settings);

/// One run of the ssh program. Destroying it kills that, and any jump host's ssh under it.
class SshProgram {
 public:
  /// Throws a Failure if ssh cannot be started. `input` must outlive this.
  SshProgram(os::EventLoop& loop, const std::vector<std::string>& arguments, std::string_view input,
             SessionEvents events);
  SshProgram(const SshProgram&) = delete;
  SshProgram& operator=(const SshProgram&) = delete;
  ~SshProgram();

 private:
  struct Stream {
    os::Fd fd;
    std::optional<os::Watch> watch;
  };
  using Deliver = std::function<void(std::string_view)>;

  void send_input();
  static void receive(Stream& stream, const Deliver& deliver);
  void finish();

  std::string_view unsent_input_;
  SessionEvents events_;
  Stream input_, output_, errors_;
  pid_t pid_ = 0;
  std::optional<os::ExitWatch> exit_watch_;
};

}  // namespace muster::ssh
