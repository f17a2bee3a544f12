// Launches inside a job of Slurm, PBS or Grid Engine.
#pragma once

#include <optional>

#include "launcher/command_line/launch_request.hpp"
#include "launcher/os/event_loop.hpp"

namespace muster::run {

/// Nothing if this process is in no such job.
std::optional<int> run_in_allocation(os::EventLoop& loop, const command_line::LaunchRequest& request);

}  // namespace muster::run
