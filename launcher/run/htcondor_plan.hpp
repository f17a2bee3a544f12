// From the slots that HTCondor chose to what a leader needs.
#pragma once

#include "launcher/htcondor/slot.hpp"
#include "launcher/run/request_plan.hpp"

namespace muster::run {

struct HtcondorNode {
  int cpus = 1;
  bool transfers_files = false;
  /// A script has called Muster there, and goes on afterwards.
  bool is_in_script = false;
  /// Only when each node runs its own.
  mpi::Program command;
};

struct HtcondorLaunch {
  /// The nodes that take part, one for each of `hosts`.
  std::vector<size_t> nodes;
  std::vector<rank_mapper::MapHost> hosts;
  leader::Settings settings;
};

// A launch refers to its arguments.
HtcondorLaunch launch_request(const htcondor::Slot& slot, std::span<const HtcondorNode> nodes,
                              command_line::LaunchRequest& request);
HtcondorLaunch launch_each_node(const htcondor::Slot& slot, std::span<const HtcondorNode> nodes);

/// What this node runs when each runs its own command, with its own environment and files.
mpi::Program own_node_command(const htcondor::Slot& slot, std::span<const std::string> arguments);

}  // namespace muster::run
