// Which host each rank runs on, and on which CPUs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rank_mapper/host_list.hpp"
#include "rank_mapper/rank_file.hpp"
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
  /// The most ranks that `-H` lets it take, inside an allocation. They still share all its CPUs.
  std::optional<int> rank_limit;
};

/// The parts of a host, from the smallest to the whole.
enum class Level { kThread, kCore, kCache, kNuma, kSocket, kHost };

/// How ranks are divided among hosts.
enum class Dealing {
  kFill,    ///< Each host's slots are used up before the next host's.
  kByHost,  ///< One to each host in turn.
  kSpan,    ///< One to each `map_by` part of every host in turn.
  kTurns,   ///< Hydra's way: each host takes its count, and the list starts again when it runs out.
};

/// How the ranks are numbered once each host's share is known.
enum class Numbering { kAsDealt, kHostAfterHost, kByHost, kSpan };

enum class Binding {
  kAuto,
  kNone,
  kShare,  ///< To an equal share of the host, even if the job does not fill it.
  kLevel,  ///< To a `bind_to` part.
};

struct ProgramShape {
  /// Unset: one rank for each slot.
  std::optional<int> ranks;
  /// If any, the only hosts that this program runs on, and its slots there.
  std::vector<HostEntry> hosts;
};

struct MapRequest {
  std::vector<ProgramShape> programs;
  std::optional<int> host_count;
  std::optional<int> ranks_per_host;
  std::optional<int> cpus_per_rank;
  bool oversubscribe = false;

  Dealing dealing = Dealing::kFill;
  /// The user said how to map, if only to ask for the default.
  bool map_chosen = false;
  /// For kTurns: the hosts as they were mentioned, repeats included. If empty, each host once.
  std::vector<HostEntry> turns;
  /// A host's ranks go to these parts of it in turn.
  Level map_by = Level::kHost;
  /// Open MPI's ppr: this many ranks in each `map_by` part.
  std::optional<int> ranks_per_part;
  /// If any, the place of every rank.
  std::vector<RankFileEntry> rank_file;

  Numbering numbering = Numbering::kAsDealt;
  /// A host's ranks are numbered over these parts in turn. kCore or kThread: in the order of their CPUs.
  Level rank_by = Level::kHost;

  Binding binding = Binding::kAuto;
  Level bind_to = Level::kCore;
  /// Ranks may be bound to CPUs that other ranks already fill.
  bool overload = false;

  /// As in Open MPI, a core is the least that a rank takes on an unreserved host, and `cpus_per_rank` counts cores.
  bool whole_cores = false;
  /// A host with no slot count has a slot for each hardware thread, not each core.
  bool hardware_threads = false;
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

/// If not, `map_ranks` gives the same hosts whether or not their topologies are known, provided they have `slots`.
bool needs_topology(const MapRequest& request);

/// For each host, the CPUs that its ranks take. With no topology a rank takes `cpus_per_rank`, or one.
std::vector<int> cpu_demand(const RankMap& map);

/// The hosts of an allocation that `wanted` names, in that order. A host outside it is an InputError.
std::vector<MapHost> narrow_hosts(std::span<const MapHost> allocation, std::span<const HostEntry> wanted);

}  // namespace muster::rank_mapper
