#include "launcher/leader/hosts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rank_mapper/text.hpp"

namespace muster::leader {

void send_to_all(const Hosts& hosts, const wire::ToAgent& message) {
  for (const Host& host : hosts) host.send(message);
}

bool share_one_network(const Hosts& hosts) {
  // An identity ends with the host's name.
  const auto network = [](const Host& host) {
    return host.hello.identity().substr(0, host.hello.identity().rfind('/'));
  };
  return std::all_of(hosts.begin(), hosts.end(), [&](const Host& host) { return network(host) == network(hosts[0]); });
}

std::string abridged_list(const std::vector<std::string>& items) {
  constexpr size_t kMostShown = 8;
  if (items.size() <= kMostShown) return join(items, ", ");
  return fmt::format("{} and {} more", join(std::span(items).first(kMostShown), ", "), items.size() - kMostShown);
}

}  // namespace muster::leader
