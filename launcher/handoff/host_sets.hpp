// HTCondor counts slots, not hosts, and has no way to ask for distinct ones. But a gang's procs may each have their own
// requirements, so each node gets a set of hosts that no other node may use.
#pragma once

#include "launcher/handoff/gang.hpp"

namespace muster::handoff {

/// Asks the pool what it has, and returns the procs that spread `whole` over it.
std::vector<Proc> spread_over_pool(const Proc& whole, const classad::Ad& job, std::vector<std::string>& notes);

}  // namespace muster::handoff
