// Forking a prepared process costs a tenth of starting a program, which matters at hundreds of jobs a second.
// The server is a program of its own, so that its children never have a daemon's memory or its key.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "launcher/os/account.hpp"
#include "launcher/os/fd.hpp"

namespace muster::os {

/// The daemon's side. The server ends when this is destroyed or the daemon dies; its children do not.
class ForkServer {
 public:
  /// `arguments` run a program that calls `serve_forks`. It shares this process's standard error.
  explicit ForkServer(std::vector<std::string> arguments);
  ~ForkServer();

  /// Returns a socket to a new process that runs as `account`, in a session of its own. If the process cannot be made,
  /// the socket just closes, and the cause is on standard error. A server that was killed is started again.
  Fd start_child(const Account& account);

 private:
  void start_server();

  std::vector<std::string> arguments_;
  Fd requests_;
  pid_t server_ = 0;
};

/// The server's side: takes requests on standard input until that closes. It must have one thread.
/// `child` gets the other end of the daemon's socket, and returns the process's exit code.
void serve_forks(const std::function<int(Fd)>& child);

/// Whether a server's child that has finished a job may take another for its account, which spares a stream of short
/// jobs most of their cost. One that has started a thread may not, since the thread may be stuck on the job's files;
/// nor may an old one, so that whatever a job did to it is soon gone.
bool may_serve_again();

/// How long a daemon keeps such a child for the next job.
constexpr std::chrono::milliseconds kLongestRest{100};

}  // namespace muster::os
