#include "launcher/agent/prober.hpp"

#include <unistd.h>

#include <array>

namespace muster::agent {
namespace {

constexpr std::chrono::seconds kWaitForAny{5};

/// Once one network has answered, the peer is plainly awake, and the others' silence means that they drop packets.
constexpr std::chrono::milliseconds kWaitForOthers{100};

}  // namespace

Prober::Prober(os::EventLoop& loop, const std::string& node_name) : loop_(loop), deadline_(loop) {
  os::Fd listener = os::listen_tcp(os::Reach::kAllNetworks);
  port_ = os::local_port(listener.get());
  acceptor_.emplace(loop, std::move(listener), [node_name](os::Fd caller) { os::write_all(caller.get(), node_name); });
}

void Prober::probe(const wire::Probe& target, std::function<void(const wire::Probed&)> on_done) {
  on_done_ = std::move(on_done);
  expected_name_ = target.node_name();
  for (const std::string& address : target.addresses()) {
    os::Fd socket = os::start_connecting(address, target.port());
    if (!socket) continue;
    const auto attempt = attempts_.emplace(attempts_.end());
    attempt->socket = std::move(socket);
    attempt->watch.emplace(loop_, attempt->socket.get()).when_readable([this, attempt] { answered(attempt); });
  }
  if (attempts_.empty()) return finish();
  deadline_.start(kWaitForAny, [this] { finish(); });
}

void Prober::answered(std::list<Attempt>::iterator attempt) {
  const int socket = attempt->socket.get();
  std::array<char, 256> name{};
  if (::read(socket, name.data(), name.size() - 1) > 0 && name.data() == expected_name_) {
    result_.add_addresses(os::peer_address(socket));
    deadline_.start(kWaitForOthers, [this] { finish(); });
  }
  attempts_.erase(attempt);
  if (attempts_.empty()) finish();
}

void Prober::finish() {
  attempts_.clear();
  deadline_.cancel();
  on_done_(result_);
}

}  // namespace muster::agent
