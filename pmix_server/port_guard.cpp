#include "pmix_server/port_guard.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "pmix_server/greeting.hpp"

namespace muster::pmix_server {
namespace {

std::atomic<bool> guarding_new_ports = false;

void set_tcp_option(int socket, int option, int value) {
  ::setsockopt(socket, IPPROTO_TCP, option, &value, sizeof value);
}

/// Asks the kernel who owns the other end of a loopback connection.
bool caller_is_this_account(int connection) {
  sockaddr_in ours{};
  sockaddr_in theirs{};
  socklen_t size = sizeof ours;
  if (::getsockname(connection, reinterpret_cast<sockaddr*>(&ours), &size) != 0 || ours.sin_family != AF_INET ||
      ::getpeername(connection, reinterpret_cast<sockaddr*>(&theirs), &size) != 0) {
    return false;
  }
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
            {.sdiag_family = AF_INET,
             .sdiag_protocol = IPPROTO_TCP,
             .idiag_states = 1U << TCP_ESTABLISHED,
             .id = {theirs.sin_port,
                    ours.sin_port,
                    {theirs.sin_addr.s_addr},
                    {ours.sin_addr.s_addr},
                    0,
                    {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  const int kernel = ::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  const bool answered = ::send(kernel, &request, sizeof request, 0) > 0 && ::recv(kernel, &reply, sizeof reply, 0) > 0;
  ::close(kernel);
  // A socket that its owner has closed has no inode, and reads as root's.
  return answered && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.body.idiag_state == TCP_ESTABLISHED &&
         reply.body.idiag_inode != 0 && reply.body.idiag_uid == ::geteuid();
}

/// A PMIx client sends its whole greeting with one write.
bool greeting_has_arrived(int connection) {
  std::array<char, 4096> bytes{};
  const ssize_t count = ::recv(connection, bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  return count > 0 && is_client_greeting({bytes.data(), static_cast<size_t>(count)}, ::geteuid(), ::getegid());
}

}  // namespace

GuardNewPorts::GuardNewPorts() { guarding_new_ports = true; }
GuardNewPorts::~GuardNewPorts() { guarding_new_ports = false; }

}  // namespace muster::pmix_server

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int listen(int socket, int backlog) noexcept {
  // The kernel then holds a connection back until it has sent something.
  constexpr int kPatienceSeconds = 3600;
  if (muster::pmix_server::guarding_new_ports) {
    muster::pmix_server::set_tcp_option(socket, TCP_DEFER_ACCEPT, kPatienceSeconds);
  }
  return static_cast<int>(::syscall(SYS_listen, socket, backlog));
}

// Muster's own code calls accept4.
extern "C" int accept(int listener, sockaddr* address, socklen_t* size) {
  using namespace muster::pmix_server;
  const int connection = ::accept4(listener, address, size, SOCK_CLOEXEC);
  if (connection >= 0 && caller_is_this_account(connection) && greeting_has_arrived(connection)) {
    set_tcp_option(connection, TCP_NODELAY, 1);
    return connection;
  }
  if (connection >= 0) ::close(connection);
  errno = EAGAIN;  // Any other error makes libpmix stop listening.
  return -1;
}

extern "C" ssize_t writev(int fd, const iovec* pieces, int count) {
  const ssize_t written = ::syscall(SYS_writev, fd, pieces, count);
  // Replying puts a socket back into delaying its ACKs.
  if (written > 0) muster::pmix_server::set_tcp_option(fd, TCP_QUICKACK, 1);
  return written;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
