#include "launcher/starters/call_back.hpp"

#include <sys/wait.h>

#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"

namespace muster::starters {

std::string agent_program() { return os::installed_path("libexec/muster/muster-agent"); }

CallBack::CallBack(os::EventLoop& loop, leader::Leader& leader) {
  os::Fd socket = os::listen_tcp(os::Reach::kAllNetworks);
  order_.set_mpi(true);
  order_.set_protocol_version(wire::kProtocolVersion);
  wire::Contact& contact = *order_.mutable_leader();
  for (std::string& address : wire::own_addresses()) contact.add_addresses(std::move(address));
  contact.set_port(os::local_port(socket.get()));
  contact.set_key(os::random_bytes(wire::kKeyBytes));
  listener_.emplace(
      loop, std::move(socket), contact.key(),
      [&leader](std::unique_ptr<wire::Link> link) { leader.adopt(std::move(link)); }, leader.expected_agents());
  loop.post(wire::prepare_tls);  // While the agents start.
}

std::string CallBack::order(size_t index) {
  order_.set_index(index);
  return order_.SerializeAsString();
}

bool reap_soon(os::EventLoop& loop, pid_t child) {
  os::Timer patience(loop);
  patience.start(std::chrono::seconds(1), [&] { loop.stop(); });
  const os::ExitWatch exit(loop, child, [&] { loop.stop(); });
  loop.run();
  return ::waitpid(child, nullptr, WNOHANG) != 0;
}

}  // namespace muster::starters
