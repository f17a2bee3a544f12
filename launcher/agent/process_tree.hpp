// The processes below this one. As a subreaper it keeps even those that detach themselves, so these calls reach all of
// a job, and never a stranger.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace muster::agent {

struct ProcessState {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  /// It is in our session, as ranks are, and all that they start unless it detaches itself.
  bool attached = false;
  /// As ps shows it: R, S, D, Z and so on.
  char state = 'X';
  /// It has begun to exit, or to dump core.
  bool dying = true;
  /// With its reaped children's.
  uint64_t cpu_ticks = 0;
};

ProcessState state_of(pid_t pid);

/// Parents come before their children.
std::vector<ProcessState> descendants();

/// Whether `root`, or a process below it, is waiting to read its standard input from the other end of `pipe`.
bool waits_to_read(pid_t root, int pipe);

/// Kills and reaps until none is left. False if some outlast 10 s, as those stuck in a dead file system do.
/// SIGCHLD must be blocked.
bool kill_descendants();

}  // namespace muster::agent
