#pragma once

#include <memory>
#include <string>
#include <vector>

#include "launcher/wire/job.pb.h"
#include "launcher/wire/link.hpp"
#include "rank_mapper/rank_map.hpp"

namespace muster::leader {

struct Host {
  rank_mapper::MapHost facts;
  wire::Hello hello;
  /// Null before its agent has called, and after it has gone.
  std::unique_ptr<wire::Link> link;
  /// The network interfaces that MPI is to use. Empty leaves the choice to it.
  std::vector<std::string> interfaces;

  void send(const wire::ToAgent& message) const {
    if (link) link->send(message);
  }
  int slots() const { return facts.slots.value_or(static_cast<int>(facts.topology.size())); }
};

using Hosts = std::vector<Host>;

void send_to_all(const Hosts& hosts, const wire::ToAgent& message);

/// A host's identity without its name.
std::string network_of(const std::string& identity);

/// Containers and simulated hosts with one network stack reach each other over loopback.
bool share_one_network(const Hosts& hosts);

}  // namespace muster::leader
