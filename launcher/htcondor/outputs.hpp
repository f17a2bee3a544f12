// HTCondor has every node send back the same list of files. A node's empty standard output then replaces node 0's, and
// a node that lacks one of transfer_output_files has the job held or started again. But HTCondor passes over a socket,
// so one is put where a node has nothing to send.
#pragma once

#include <map>
#include <string>

#include "launcher/htcondor/slot.hpp"

namespace muster::htcondor {

/// Each of transfer_output_files, and whether this node has it.
std::map<std::string, bool> named_outputs(const Slot& slot);

/// For when this node's work is done. It does nothing unless the node's files are sent when this process exits.
void withhold_what_is_absent(const Slot& slot);

}  // namespace muster::htcondor
