// Stream sockets. All are closed on exec.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/os/event_loop.hpp"
#include "launcher/os/fd.hpp"

namespace muster::os {

/// Replaces any socket at `path`, which may be of any length.
Fd listen_unix(const std::string& path, int mode = 0600);

/// No descriptor if nothing listens there. Any other fault is thrown.
Fd connect_unix(const std::string& path);

/// Sockets with a name and no file, which go when their process does. Anyone on the host can connect to one, or take a
/// free name, so both sides must check their peer. No descriptor if the name is taken, or nothing listens there.
Fd listen_abstract(const std::string& name);
Fd connect_abstract(const std::string& name);

enum class Reach { kLoopback, kAllNetworks };

/// Port 0 takes a free one.
Fd listen_tcp(Reach reach, uint16_t port = 0);

/// Starts to connect to a numeric address. Once the socket is writable, `connect_error` has the outcome.
/// Gives no descriptor, and sets errno, if it fails at once.
Fd start_connecting(const std::string& address, uint16_t port);
int connect_error(int socket);

uint16_t local_port(int socket);
std::string peer_address(int socket);

/// The numeric form, with IPv4 in its own notation.
std::string format_address(const sockaddr* address);

struct Interface {
  std::string name;
  std::string address;
  /// The subnet: "10.1.0.0/16".
  std::string network;
};

/// One for each address of each working interface, but for loopback and IPv6 link-local ones.
std::vector<Interface> network_interfaces();

/// Like send and recv on a Unix socket, with descriptors.
ssize_t send_with_descriptors(int socket, std::string_view bytes, std::span<const Fd> descriptors);
ssize_t receive_with_descriptors(int socket, std::span<char> buffer, std::vector<Fd>& descriptors);

/// Hands over each connection to a listening socket, non-blocking. The callback must not destroy it.
class Acceptor {
 public:
  Acceptor(EventLoop& loop, Fd listener, std::function<void(Fd)> on_connection);

 private:
  void accept_one();

  Fd listener_;
  Watch watch_;
  Timer retry_;
  std::function<void(Fd)> on_connection_;
};

}  // namespace muster::os
