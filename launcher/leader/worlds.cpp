#include "launcher/leader/worlds.hpp"

#include <algorithm>
#include <format>
#include <numeric>

#include "launcher/os/machine.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::leader {
namespace {

constexpr uint32_t kMostSpawnedRanks = 1 << 20;

/// libpmix spends nearly 2 kB on each rank whose host it knows: in the agent, and in every rank that is sent a copy.
wire::Job::Store choose_store(const Plan& plan) {
  constexpr size_t kFewestShared = 2048;
  constexpr size_t kFewestLean = 16384;
  const std::string chosen = job_variable(plan, "MUSTER_PMIX_STORE");
  const size_t ranks = plan.map.ranks.size();
  if (chosen == "hash" || (chosen.empty() && ranks < kFewestShared)) return wire::Job::HASH;
  if (chosen == "shared" || (chosen.empty() && ranks < kFewestLean)) return wire::Job::SHARED;
  if (chosen == "lean" || chosen.empty()) return wire::Job::LEAN;
  throw InputError(std::format("MUSTER_PMIX_STORE is '{}'; give hash, shared or lean, or unset it", chosen));
}

/// The ranks that each host has room for.
std::vector<int> rank_room(const Plan& plan, const Hosts& hosts) {
  std::vector<int> room;
  for (const Host& host : hosts) {
    const int slots = plan.spawn_cpus.empty() ? host.slots() : plan.spawn_cpus[room.size()];
    room.push_back(host.facts.reserved || !host.facts.slots ? slots / plan.cpus_per_rank : slots);
  }
  return room;
}

int total_room(const Plan& plan, const Hosts& hosts) {
  const std::vector<int> room = rank_room(plan, hosts);
  return std::accumulate(room.begin(), room.end(), 0);
}

/// Enough to keep a fast link busy, and in all no more than the leader can spare.
uint32_t output_window(size_t host_count) { return std::clamp<size_t>((8 << 20) / host_count, 64 << 10, 2 << 20); }

/// `program` is added unless it is that of the host's previous rank.
wire::Launch::Rank& add_rank(WorldLaunch& launch, size_t host, const Hosts& hosts, uint32_t number,
                             const mpi::Program& program, bool own_program) {
  wire::Launch& order = launch.launches[host];
  if (own_program || order.ranks().empty() || order.ranks().rbegin()->program_number() != number) {
    *order.add_programs() = program;
  }
  wire::Launch::Rank& rank = *order.add_ranks();
  rank.set_rank(launch.world.host_of_rank_size());
  rank.set_program(order.programs_size() - 1);
  rank.set_program_number(number);
  rank.set_node(host);
  rank.set_cpu_count(1);
  const auto& gpus = hosts[host].hello.gpus();
  if (!gpus.empty()) rank.set_gpus(join(std::vector(gpus.begin(), gpus.end()), ","));
  launch.world.add_host_of_rank(host);
  return rank;
}

std::vector<size_t> hosts_named(const std::string& list, const Hosts& hosts, size_t own) {
  std::vector<size_t> named;
  for (const std::string_view word : words(list, ", ")) {
    const std::optional<size_t> host = find_host(hosts, word.substr(0, word.find(':')), own);
    if (!host) throw InputError(std::format("it names the host {}, which is not one of this job's", word));
    named.push_back(*host);
  }
  if (named.empty()) {
    named.resize(hosts.size());
    std::iota(named.begin(), named.end(), 0);
  }
  return named;
}

/// Ranks of earlier spawns do not count against a new one, since whether they have quite ended is a race.
void require_room(const mpi::Spawn& spawn, const Plan& plan, const Hosts& hosts) {
  int64_t wanted = 0;
  for (const mpi::Spawn::Part& part : spawn.parts()) wanted += part.ranks();
  if (wanted < 1 || wanted > kMostSpawnedRanks) {
    throw InputError(std::format("it asks for {}; give 1 to {}", count_of(wanted, "rank"), kMostSpawnedRanks));
  }
  const int room = total_room(plan, hosts);
  const auto taken = static_cast<int64_t>(plan.map.ranks.size());
  if (taken + wanted <= room || plan.oversubscribe) return;
  throw InputError(std::format(
      "it asks for {}, and the job has {} of which {} taken; give it more, or use --oversubscribe",
      count_of(wanted, "rank"), count_of(room, "slot"), taken == 1 ? "1 is" : std::format("{} are", taken)));
}

}  // namespace

std::optional<size_t> find_host(const Hosts& hosts, std::string_view name, size_t own) {
  if (equal_ignoring_case(name, "localhost") || name == "127.0.0.1") return own;
  const auto is_name = [&](std::string_view spelling) { return equal_ignoring_case(spelling, name); };
  const auto by_spelling = [&](const Host& host) {
    return is_name(host.facts.name) || std::any_of(host.facts.aliases.begin(), host.facts.aliases.end(), is_name);
  };
  const auto by_own_word = [&](const Host& host) {
    const std::string_view own_name = split(host.hello.identity(), '/').back();
    return is_name(own_name) || is_name(split(own_name, '.')[0]) ||
           std::any_of(host.hello.interfaces().begin(), host.hello.interfaces().end(),
                       [&](const wire::Hello::Interface& interface) { return interface.address() == name; });
  };
  auto found = std::find_if(hosts.begin(), hosts.end(), by_spelling);
  if (found == hosts.end()) found = std::find_if(hosts.begin(), hosts.end(), by_own_word);
  return found != hosts.end() ? std::optional<size_t>(found - hosts.begin()) : std::nullopt;
}

wire::Job describe_job(const Plan& plan, const Hosts& hosts) {
  wire::Job job = plan.job;
  job.set_tag(os::random_hex(12));
  if (job.name().empty()) job.set_name(job.tag());
  job.set_output_window(output_window(hosts.size()));
  job.set_store(choose_store(plan));
  job.set_reserved(hosts[0].facts.reserved);
  for (const Host& host : hosts) {
    wire::HostCpus& entry = *job.add_hosts();
    entry.set_name(host.facts.name);
    entry.set_cpus(host.slots());
    job.add_node_names(host.hello.node_name());
    // All hosts must pick the same transport, so one device anywhere keeps them all looking for theirs.
    job.set_has_fabric(job.has_fabric() || host.hello.has_fabric());
    job.set_has_gpu(job.has_gpu() || host.hello.has_gpu());
  }
  return job;
}

WorldLaunch launch_first_world(const Plan& plan, const Hosts& hosts) {
  WorldLaunch launch{.launches = std::vector<wire::Launch>(hosts.size())};
  launch.world.set_universe_size(std::max<size_t>(total_room(plan, hosts), plan.map.ranks.size()));
  size_t next = 0;
  for (uint32_t number = 0; number < plan.map.program_sizes.size(); ++number) {
    launch.world.add_program_sizes(plan.map.program_sizes[number]);
    for (const size_t end = next + plan.map.program_sizes[number]; next < end; ++next) {
      const rank_mapper::RankPlace& place = plan.map.ranks[next];
      const mpi::Program& program = plan.programs[plan.program_per_rank ? next : number];
      wire::Launch::Rank& rank = add_rank(launch, place.host, hosts, number, program, plan.program_per_rank);
      rank.mutable_cpus()->Assign(place.cpus.begin(), place.cpus.end());
      rank.set_cpu_count(place.cpu_count);
      if (plan.complete_rank) plan.complete_rank(rank, launch.launches[place.host].ranks_size() - 1);
    }
  }
  for (size_t host = 0; host < hosts.size(); ++host) {
    launch.launches[host].set_crowded(plan.map.crowded[host] || hosts[host].hello.cpus_shared());
  }
  return launch;
}

WorldLaunch launch_spawned_world(const mpi::Spawn& spawn, const Plan& plan, const Hosts& hosts,
                                 const Monitor& monitor) {
  require_room(spawn, plan, hosts);
  std::vector<int> free = rank_room(plan, hosts);
  for (uint32_t world = 0; world < monitor.world_count(); ++world) {
    for (const RankState& rank : monitor.ranks(world)) free[rank.host] -= rank.ended || rank.finalized ? 0 : 1;
  }
  WorldLaunch launch{.launches = std::vector<wire::Launch>(hosts.size())};
  launch.world.set_id(monitor.world_count());
  launch.world.set_universe_size(total_room(plan, hosts));
  *launch.world.mutable_parent() = spawn.parent();
  *launch.world.mutable_keys() = spawn.keys();
  const size_t own = monitor.ranks(spawn.parent().world()).at(spawn.parent().rank()).host;
  for (const mpi::Spawn::Part& part : spawn.parts()) {
    mpi::Program program = part.program();
    if (!program.folder().starts_with('/')) program.set_folder(plan.programs[0].folder() + "/" + program.folder());
    const std::vector<size_t> allowed = hosts_named(part.hosts(), hosts, own);
    for (uint32_t count = 0; count < part.ranks(); ++count) {
      const size_t host = *std::max_element(allowed.begin(), allowed.end(), [&](size_t one, size_t other) {
        return std::min(free[one], 1) < std::min(free[other], 1);
      });
      --free[host];
      add_rank(launch, host, hosts, launch.world.program_sizes_size(),
               plan.place_spawned ? plan.place_spawned(program, host) : program, false)
          .set_cpu_count(plan.cpus_per_rank);
    }
    launch.world.add_program_sizes(part.ranks());
  }
  // Nothing keeps them off the cores that their parents are bound to.
  for (wire::Launch& order : launch.launches) order.set_crowded(true);
  return launch;
}

}  // namespace muster::leader
