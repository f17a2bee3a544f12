#include "launcher/leader/hosts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rank_mapper/text.hpp"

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

std::string abridged_list(const std::vector<std::string>& items) {
  constexpr size_t kMostShown = 8;
  if (items.size() <= kMostShown) return join(items, ", ");
  return fmt::format("{} and {} more", join(std::span(items).first(kMostShown), ", "), items.size() - kMostShown);
}

}  // namespace muster::leader
