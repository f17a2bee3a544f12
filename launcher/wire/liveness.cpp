#include "launcher/wire/liveness.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace muster::wire {

void tune_connection(int socket) {
  const auto set = [socket](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  constexpr int kIdleSeconds = 2;
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, kIdleSeconds);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set(IPPROTO_TCP, TCP_KEEPCNT, static_cast<int>(kSilenceLimit.count()) - kIdleSeconds);
}

Delivery delivery_on(int socket) {
  int queued = 0;
  if (::ioctl(socket, SIOCOUTQ, &queued) != 0 || queued == 0) return Delivery::kComplete;
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  const bool unanswered = info.tcpi_retransmits >= 2 || info.tcpi_probes >= 2;
  const std::chrono::milliseconds silence(info.tcpi_last_ack_recv);
  return unanswered && silence > kSilenceLimit ? Delivery::kPeerSilent : Delivery::kUnderWay;
}

}  // namespace muster::wire
