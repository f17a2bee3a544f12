// What a copy of Muster does on any node of an HTCondor job but the first, and the notes that it trades with node 0.
#pragma once

#include "launcher/htcondor/meeting.hpp"
#include "launcher/run/htcondor_plan.hpp"

namespace muster::run {

// Node 0's arrival note lists the nodes that take part, and holds their agents' order. Or it calls the launch off, and
// is then its departure note too.
constexpr const char* kNodesFact = "Nodes";
constexpr const char* kExitCodeFact = "ExitCode";
// Another node's departure note has what its agent said if it failed, and the named outputs that it has and lacks.
constexpr const char* kFailureFact = "Failure";
constexpr const char* kMadeFact = "Made";
constexpr const char* kLackedFact = "Lacked";

HtcondorNode own_node(const htcondor::Slot& slot, mpi::Program command);
HtcondorNode node_from_arrival(const htcondor::Note& note);
htcondor::Note departure_note(const htcondor::Slot& slot);

/// `index` is the node's place among those that take part.
std::vector<std::string> htcondor_agent_command(const htcondor::Slot& slot, size_t index);

/// Runs this node's agent for node 0. A script gets the launch's exit code, as it does there.
int follow_first_node(os::EventLoop& loop, const htcondor::Slot& slot, mpi::Program command);

}  // namespace muster::run
