#pragma once

#include <functional>

#include "launcher/agent/session.hpp"

namespace muster::agent {

/// Runs `agent` in a child process, and stays above it as its keeper. Each of the two clears the job's processes and
/// folders if the other is killed: the agent hears of that by SIGTERM, which, like SIGCHLD, it finds blocked.
/// Returns the agent's exit code, once nothing is left.
int run_with_keeper(const Session& session, const std::function<int()>& agent);

}  // namespace muster::agent
