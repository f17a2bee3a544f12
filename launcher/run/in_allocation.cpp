#include "launcher/run/in_allocation.hpp"

#include <algorithm>

#include "launcher/os/process.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/starters/slurm.hpp"
#include "rank_mapper/host_file.hpp"

namespace muster::run {
namespace {

using command_line::LaunchRequest;
using rank_mapper::MapHost;

/// Slurm's tasks are the layout, unless the command line asks for one that they cannot give.
bool keeps_to_tasks(const rank_mapper::MapRequest& mapping, std::span<const MapHost> hosts) {
  int64_t spare = 0;
  for (const MapHost& host : hosts) spare += host.rank_limit.value_or(*host.slots);
  for (const rank_mapper::ProgramShape& program : mapping.programs) spare -= program.ranks.value_or(0);
  return spare >= 0 && !mapping.ranks_per_host && !mapping.ranks_per_part;
}

int run_in_slurm(os::EventLoop& loop, LaunchRequest request) {
  // Launches in one allocation know nothing of each other, and would bind to the same cores.
  if (is_in_background() && request.mapping.binding == rank_mapper::Binding::kAuto)
    request.mapping.binding = rank_mapper::Binding::kNone;
  std::vector<MapHost> all = starters::slurm_allocation();
  if (!keeps_to_tasks(request.mapping, rank_mapper::narrow_hosts(all, request.hosts))) {
    for (MapHost& host : all) host.rank_limit.reset();
  }
  const std::vector<MapHost> hosts = rank_mapper::narrow_hosts(all, request.hosts);
  if (!rank_mapper::needs_topology(request.mapping)) {
    if (request.dry_run) {
      show_map(request, hosts);
      return 0;
    }
    rank_mapper::map_ranks(request.mapping, hosts);  // What cannot fit is refused without a step.
  }
  return starters::run_with_srun(loop, hosts, attached_settings(request)).exit_code();
}

/// These systems give counts of CPUs and no particular ones, so their hosts are used like those of -H.
int run_on_listed_hosts(os::EventLoop& loop, LaunchRequest request, const std::string& file) {
  std::vector<rank_mapper::HostEntry> mentions = rank_mapper::parse_host_file(os::read_file(file), file);
  for (rank_mapper::HostEntry& mention : mentions) mention.slots = mention.slots.value_or(1);
  std::vector<MapHost> all;
  for (const rank_mapper::HostEntry& host : rank_mapper::merge_hosts(mentions)) {
    all.push_back({.name = host.name, .aliases = {host.name}, .slots = host.slots});
  }
  for (const MapHost& host : rank_mapper::narrow_hosts(all, std::exchange(request.hosts, {}))) {
    const int ranks = std::max(*host.slots / request.mapping.cpus_per_rank.value_or(1), 1);
    request.hosts.push_back(
        {.name = host.name, .slots = std::min(ranks, host.rank_limit.value_or(ranks)), .max_slots = host.max_slots});
  }
  return run_unreserved(loop, request);
}

}  // namespace

std::optional<int> run_in_allocation(os::EventLoop& loop, const LaunchRequest& request) {
  if (starters::is_inside_slurm()) return run_in_slurm(loop, request);
  for (const char* variable : {"PBS_NODEFILE", "PE_HOSTFILE"}) {
    const std::string file = os::environment_value(variable);
    if (!file.empty()) return run_on_listed_hosts(loop, request, file);
  }
  return std::nullopt;
}

}  // namespace muster::run
