// From a plan, or from MPI_Comm_spawn, to each host's launch order.
#pragma once

#include <vector>

#include "launcher/leader/hosts.hpp"
#include "launcher/leader/monitor.hpp"
#include "launcher/leader/plan.hpp"

namespace muster::leader {

/// What all hosts are told of the job. Each then gets its own interfaces.
wire::Job describe_job(const Plan& plan, const Hosts& hosts);

struct WorldLaunch {
  mpi::World world;
  /// One for each host, without the world, which is large and the same for all.
  std::vector<wire::Launch> launches;
};

WorldLaunch launch_first_world(const Plan& plan, const Hosts& hosts);

/// Puts spawned ranks on the slots with the fewest ranks at work. Throws an InputError if the job has too few.
WorldLaunch launch_spawned_world(const mpi::Spawn& spawn, const Plan& plan, const Hosts& hosts, const Monitor& monitor);

/// The host that goes by `name` or has it as an address. "localhost" is `own`.
std::optional<size_t> find_host(const Hosts& hosts, std::string_view name, size_t own);

}  // namespace muster::leader
