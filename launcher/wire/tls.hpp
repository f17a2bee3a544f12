// TLS 1.3 with a pre-shared key. Both sides prove that they hold it, and X25519 gives each link keys of its own.
#pragma once

#include <memory>
#include <string>

#include "launcher/os/event_loop.hpp"
#include "launcher/wire/stream.hpp"

namespace muster::wire {

constexpr size_t kKeyBytes = 32;

/// Does OpenSSL's start-up work (2 ms) now, while waiting for something else.
void prepare_tls();

/// Shakes hands with itself, so that children forked afterwards find OpenSSL's algorithms already looked up.
void rehearse_tls();

class TlsStream;

/// One handshake on a connected socket. It may be destroyed in its callback.
class Handshake {
 public:
  enum class Role { kClient, kServer };
  /// Null if the peer does not hold the key, or hung up.
  using OnDone = std::function<void(std::unique_ptr<Stream>)>;

  Handshake(os::EventLoop& loop, os::Fd socket, Role role, std::string key, OnDone on_done);
  ~Handshake();

 private:
  void advance();

  std::unique_ptr<TlsStream> stream_;
  std::unique_ptr<os::Watch> watch_;
  OnDone on_done_;
};

}  // namespace muster::wire
