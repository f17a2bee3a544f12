// Which host each rank runs on, and on which CPUs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rank_mapper/topology.hpp"

namespace muster::rank_mapper {

/// A host, once it is known what it has.
struct MapHost {
  std::string name;
  /// Every spelling that the user reached it by, `name` among them.
  std::vector<std::string> aliases;
  /// Ranks that it takes. Unset: as many as `topology` holds.
  std::optional<int> slots;
  std::optional<int> max_slots;
  /// The CPUs that the job may use. An admin may declare more CPUs than exist, so these can be fewer than `slots`.
  Topology topology;
  /// The job owns `topology`: a scheduler reserved it. Then `slots` counts CPUs, and a rank takes `cpus_per_rank`.
  bool reserved = false;
  /// Its boot id. Hosts that have the same one share real cores.
  std::string machine;
};

struct ProgramShape {
  /// Unset: one rank for each slot.
  std::optional<int> ranks;
};

struct MapRequest {
  std::vector<ProgramShape> programs;
  std::optional<int> host_count;
  std::optional<int> ranks_per_host;
  std::optional<int> cpus_per_rank;
  bool oversubscribe = false;
};

struct RankPlace {
  /// An index into the hosts.
  int host = 0;
  /// The CPUs that it is bound to. Empty: it is not bound.
  CpuList cpus;
  /// Its share of CPUs, which thread variables state. At least 1.
  int cpu_count = 1;
};

struct RankMap {
  /// Ranks in each program. The first program has the lowest ranks.
  std::vector<int> program_sizes;
  std::vector<RankPlace> ranks;
  /// For each host: more ranks share its real cores than there are, so they should yield when idle.
  std::vector<bool> crowded;
};

/// Throws an InputError, with the arithmetic and the fix, if the ranks do not fit.
RankMap map_ranks(const MapRequest& request, std::span<const MapHost> hosts);

}  // namespace muster::rank_mapper
