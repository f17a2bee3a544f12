// Hosts to map onto, and short ways to write down what came of it.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "rank_mapper/host_list.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/rank_map.hpp"

namespace muster::rank_mapper {

/// CPUs are numbered in order, so a core's threads follow each other. Each socket is one cache and one NUMA node.
inline Topology make_topology(int sockets, int cores_per_socket, int threads_per_core) {
  Topology topology;
  for (int id = 0; id < sockets * cores_per_socket * threads_per_core; ++id) {
    const int core = id / threads_per_core;
    const int socket = core / cores_per_socket;
    topology.push_back({id, core, socket, socket, socket});
  }
  return topology;
}

/// "a b:2 me@c:2/4": a host's account, name, slots and most slots.
inline std::string spell(std::span<const HostEntry> hosts) {
  std::string text;
  for (const HostEntry& host : hosts) {
    text += (text.empty() ? "" : " ") + (host.user.empty() ? "" : host.user + "@") + host.name;
    if (host.slots) text += ":" + std::to_string(*host.slots);
    if (host.max_slots) text += "/" + std::to_string(*host.max_slots);
  }
  return text;
}

/// "a a0-1 b2": each rank's host, and its CPUs if it is bound.
inline std::string spell(const RankMap& map, std::span<const MapHost> hosts) {
  std::string text;
  for (const RankPlace& rank : map.ranks) {
    text += (text.empty() ? "" : " ") + hosts[rank.host].name + format_cpu_list(rank.cpus);
  }
  return text;
}

/// What `step` gives, or the text of its InputError.
inline std::string outcome_of(const std::function<std::string()>& step) {
  try {
    return step();
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace muster::rank_mapper
