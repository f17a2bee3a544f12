#pragma once

#include <optional>

#include "launcher/command_line/launch_request.hpp"
#include "launcher/os/event_loop.hpp"

namespace muster::run {

/// Reserves CPUs from the running pool, runs there, and returns the exit code. Nothing if the request is not for the
/// pool: there is none, it lacks one of the hosts named, or mpirun named no hosts and so means this machine. Throws if
/// it is for a pool that has been set up and is down.
std::optional<int> run_on_pool(os::EventLoop& loop, const command_line::LaunchRequest& request);

}  // namespace muster::run
