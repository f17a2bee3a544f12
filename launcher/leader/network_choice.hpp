// Which interfaces MPI's TCP should use. Left alone, Open MPI tries them all, and hangs on a container bridge that has
// the same address on every host. So where a host has several, each host probes the next one, round a ring.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/wire/job.pb.h"

namespace muster::leader {

bool has_several_networks(const wire::Hello& host);

/// What is wrong with the interface that the user chose, if anything. Lists and subnets are left to MPI.
std::string check_interface(const std::string& chosen, const wire::Hello& host);

/// What `from` should try of `to`: not its own addresses, which lead back to itself.
wire::Probe make_probe(const wire::Hello& from, const wire::Hello& to);

/// Interface names for each host. `results[i]` is what host i found of the next. The networks that were proved on every
/// host if there are any; otherwise, as between routed subnets, those by which each host was reached.
std::vector<std::vector<std::string>> choose_interfaces(std::span<const wire::Hello> hosts,
                                                        std::span<const wire::Probed> results);

}  // namespace muster::leader
