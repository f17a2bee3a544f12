#include "launcher/leader/hosts.hpp"

#include <algorithm>

namespace muster::leader {

void send_to_all(const Hosts& hosts, const wire::ToAgent& message) {
  for (const Host& host : hosts) host.send(message);
}

std::string network_of(const std::string& identity) { return identity.substr(0, identity.rfind('/')); }

bool share_one_network(const Hosts& hosts) {
  const std::string first = network_of(hosts[0].hello.identity());
  return std::all_of(hosts.begin(), hosts.end(),
                     [&](const Host& host) { return network_of(host.hello.identity()) == first; });
}

}  // namespace muster::leader
