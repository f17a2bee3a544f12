#pragma once

#include "launcher/wire/pool.pb.h"
#include "rank_mapper/topology.hpp"

namespace muster::node {

/// What a node daemon reports of its host.
wire::HostFacts detect_facts(const wire::NodeSetup& setup, const rank_mapper::Topology& topology);

/// Gives this process and its children a host name of their own, and leaves them their uid and groups.
/// Returns false, with nothing changed, where the kernel does not allow it. The process must have one thread.
bool take_host_name(const std::string& name);

}  // namespace muster::node
