#pragma once

#include <span>
#include <string>

#include "launcher/os/event_loop.hpp"

namespace muster::run {

/// muster exec JOB NODE COMMAND...
int exec_command(os::EventLoop& loop, std::span<const std::string> arguments);

}  // namespace muster::run
