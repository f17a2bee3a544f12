// An agent that HTCondor or Slurm started, in a slot of theirs. What it learns is kept in its environment, so that the
// agents of its job's own mpirun calls inherit it.
#pragma once

#include <span>

#include "launcher/hardware/hardware.hpp"
#include "launcher/os/process.hpp"
#include "launcher/wire/broker.pb.h"

namespace muster::agent {

/// Completes an order that is the same for all nodes. `how` is "srun NODELIST" or "htcondor INDEX CPUS".
void take_site_slot(std::span<const std::string> how, const hardware::Hardware& hardware, wire::AgentOrder& order);

/// Gives a child this slot's own variables, and not those of the launching node. A slot that has a number of CPUs but
/// no particular ones binds nothing, since other jobs would be bound to the same.
void fit_to_site_slot(os::Command& command);

}  // namespace muster::agent
