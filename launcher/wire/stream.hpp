#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/os/fd.hpp"

namespace muster::wire {

/// A non-blocking connection that carries bytes: a Unix socket, or TLS over TCP.
class Stream {
 public:
  struct Progress {
    /// None, with the stream still open, means that it would block.
    size_t bytes = 0;
    bool closed = false;
    /// Why it closed, unless the peer simply hung up.
    std::string fault;
  };

  explicit Stream(os::Fd socket) : socket_(std::move(socket)) {}
  virtual ~Stream() = default;

  int socket() const { return socket_.get(); }

  virtual Progress read(std::span<char> buffer, std::vector<os::Fd>& descriptors);
  virtual Progress write(std::string_view bytes, std::span<const os::Fd> descriptors);
  virtual bool is_remote() const { return false; }
  /// Whether `read` has more to give although the socket may not be readable.
  virtual bool has_buffered_input() const { return false; }

 protected:
  /// From a system call's result and errno.
  static Progress progress_of(ssize_t count);

 private:
  os::Fd socket_;
};

}  // namespace muster::wire
