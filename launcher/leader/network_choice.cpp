#include "launcher/leader/network_choice.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "rank_mapper/text.hpp"

namespace muster::leader {
namespace {

using Interface = wire::Hello::Interface;

bool is_ipv4(const Interface& interface) { return !interface.address().contains(':'); }

/// MPI libraries use IPv6 only where there is nothing else.
std::vector<Interface> usable_interfaces(const wire::Hello& host) {
  std::vector<Interface> usable(host.interfaces().begin(), host.interfaces().end());
  if (std::any_of(usable.begin(), usable.end(), is_ipv4)) std::erase_if(usable, std::not_fn(is_ipv4));
  return usable;
}

}  // namespace

bool has_several_networks(const wire::Hello& host) {
  std::set<std::string> names;
  for (const Interface& interface : usable_interfaces(host)) names.insert(interface.name());
  return names.size() > 1;
}

std::string check_interface(const std::string& chosen, const wire::Hello& host) {
  std::set<std::string> names = {"lo"};
  for (const Interface& interface : host.interfaces()) names.insert(interface.name());
  if (chosen.empty() || chosen.find_first_of(",/") != std::string::npos || names.contains(chosen)) return {};
  return "has no working interface called " + chosen + "; it has " + abridged_list({names.begin(), names.end()});
}

wire::Probe make_probe(const wire::Hello& from, const wire::Hello& to) {
  wire::Probe probe;
  probe.set_port(to.probe_port());
  probe.set_node_name(to.node_name());
  for (const Interface& theirs : usable_interfaces(to)) {
    const auto same = [&](const Interface& ours) { return ours.address() == theirs.address(); };
    if (std::none_of(from.interfaces().begin(), from.interfaces().end(), same)) probe.add_addresses(theirs.address());
  }
  return probe;
}

std::vector<std::vector<std::string>> choose_interfaces(std::span<const wire::Hello> hosts,
                                                        std::span<const wire::Probed> results) {
  std::vector<std::vector<Interface>> reached(hosts.size());
  std::map<std::string, std::set<size_t>> hosts_on;
  for (size_t from = 0; from < hosts.size(); ++from) {
    const size_t to = (from + 1) % hosts.size();
    for (const Interface& interface : hosts[to].interfaces()) {
      const auto& proved = results[from].addresses();
      if (!std::ranges::contains(proved, interface.address())) continue;
      reached[to].push_back(interface);
      hosts_on[interface.network()].insert(to);
    }
  }
  std::erase_if(hosts_on, [&](const auto& network) { return network.second.size() < hosts.size(); });
  std::vector<std::vector<std::string>> chosen;
  for (const std::vector<Interface>& interfaces : reached) {
    // In the order of their networks, so that all hosts put the same one first.
    std::map<std::string, std::string> by_network;
    for (const Interface& interface : interfaces) {
      if (hosts_on.empty() || hosts_on.contains(interface.network()))
        by_network[interface.network()] = interface.name();
    }
    std::vector<std::string>& names = chosen.emplace_back();
    for (const auto& [network, name] : by_network) {
      if (!std::ranges::contains(names, name)) names.push_back(name);
    }
  }
  return chosen;
}

}  // namespace muster::leader
