#include "rank_mapper/rank_map.hpp"

#include <algorithm>
#include <unordered_map>

#include "rank_mapper/binding.hpp"
#include "rank_mapper/dealing.hpp"
#include "rank_mapper/input_error.hpp"

namespace muster::rank_mapper {
namespace {

/// The real cores under one or more hosts.
struct Machine {
  CpuList cpus;
  int64_t wanted = 0;
  int busy_hosts = 0;

  void add(const MapRequest& request, const MapHost& host, int64_t ranks) {
    for (const Cpu& cpu : host.topology) cpus.push_back(cpu.id);
    if (ranks == 0) return;
    ++busy_hosts;
    const int64_t share = host.reserved ? std::max<int64_t>(1, host.slots.value_or(0) / ranks) : 1;
    wanted += ranks * (request.cpus_per_rank ? *request.cpus_per_rank : share);
  }
};

/// The machine of each host. One with no boot id is a machine of its own.
std::vector<size_t> find_machines(std::span<const MapHost> hosts) {
  std::unordered_map<std::string_view, size_t> firsts;
  std::vector<size_t> machines;
  for (size_t host = 0; host < hosts.size(); ++host) {
    machines.push_back(hosts[host].machine.empty() ? host : firsts.emplace(hosts[host].machine, host).first->second);
  }
  return machines;
}

}  // namespace

RankMap map_ranks(const MapRequest& request, std::span<const MapHost> hosts) {
  if (hosts.empty()) throw InputError("there are no hosts to run on: name some with -H or --hostfile");
  RankMap map = deal_ranks(request, hosts);
  std::vector<std::vector<RankPlace*>> ranks_on(hosts.size());
  for (RankPlace& rank : map.ranks) ranks_on[rank.host].push_back(&rank);

  const std::vector<size_t> machine_of = find_machines(hosts);
  std::vector<Machine> machines(hosts.size());
  for (size_t host = 0; host < hosts.size(); ++host) {
    machines[machine_of[host]].add(request, hosts[host], std::ssize(ranks_on[host]));
  }
  for (Machine& machine : machines) {
    std::sort(machine.cpus.begin(), machine.cpus.end());
    machine.cpus.erase(std::unique(machine.cpus.begin(), machine.cpus.end()), machine.cpus.end());
  }

  for (size_t index = 0; index < hosts.size(); ++index) {
    const MapHost& host = hosts[index];
    const Machine& machine = machines[machine_of[index]];
    const bool crowded = !host.topology.empty() &&
                         (machine.wanted > std::ssize(machine.cpus) || ranks_on[index].size() > host.topology.size());
    map.crowded.push_back(crowded);
    const bool has_own_cores = !crowded && (host.reserved || machine.busy_hosts == 1) && request.rank_file.empty();
    bind_ranks(request, host, has_own_cores, ranks_on[index]);
  }
  for (int rank = 0; !request.rank_file.empty() && rank < std::ssize(map.ranks); ++rank) {
    if (request.binding == Binding::kNone) break;
    bind_to_listed_cores(request, hosts[map.ranks[rank].host], rank, map.ranks[rank]);
  }
  return map;
}

bool needs_topology(const MapRequest& request) {
  return request.ranks_per_part || request.dealing == Dealing::kSpan || request.numbering == Numbering::kSpan ||
         !request.rank_file.empty();
}

std::vector<int> cpu_demand(const RankMap& map) {
  std::vector<int> demand(map.crowded.size());
  for (const RankPlace& rank : map.ranks) demand[rank.host] = std::min(demand[rank.host] + rank.cpu_count, kMaxRanks);
  return demand;
}

}  // namespace muster::rank_mapper
