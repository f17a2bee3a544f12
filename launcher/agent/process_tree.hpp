// The processes below this one. As a subreaper it keeps even those that detach themselves, so these calls reach all of
// a job, and never a stranger.
#pragma once

#include <sys/types.h>

#include <vector>

#include "launcher/meter/proc.hpp"

namespace muster::agent {

/// Parents come before their children.
std::vector<meter::Stat> descendants();

/// It is in our session, as ranks are, and all that they start unless it detaches itself.
bool is_attached(const meter::Stat& process);

/// Whether `root`, or a process below it, is waiting to read its standard input from the other end of `pipe`.
bool waits_to_read(pid_t root, int pipe);

/// Kills and reaps until none is left. False if some outlast 10 s, as those stuck in a dead file system do.
/// SIGCHLD must be blocked.
bool kill_descendants();

}  // namespace muster::agent
