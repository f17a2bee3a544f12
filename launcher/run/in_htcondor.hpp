// Launches inside an HTCondor job, which has started the same command on each of its nodes. Node 0's copy leads, and
// the others run their slots' agents. Each slot is a host of its own, since it has its own /tmp and /dev/shm.
#pragma once

#include <functional>
#include <span>

#include "launcher/command_line/launch_request.hpp"
#include "launcher/os/event_loop.hpp"

namespace muster::run {

using ParseWords = std::function<command_line::LaunchRequest(std::span<const std::string>)>;

/// An mpirun or `muster run` command line, which `parse` reads; or "--each-node PROGRAM ARG...", which runs each
/// node's own command once, as the rank of its number.
int run_in_htcondor(os::EventLoop& loop, std::span<const std::string> given, const ParseWords& parse);

}  // namespace muster::run
