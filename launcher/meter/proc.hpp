// What /proc says of the processes below this one. A process may end at any moment, and is then left out.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace muster::meter {

struct CpuTime {
  uint64_t user_us = 0;
  uint64_t system_us = 0;
};

struct Thread {
  pid_t id = 0;
  /// On a CPU, or waiting for one.
  bool busy = false;
  uint64_t wait_us = 0;
};

/// A process's stat file. One that is gone reads as dying.
struct Stat {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  /// As ps shows it: R, S, D, Z and so on.
  char state = 'X';
  /// It has begun to exit, or to dump core.
  bool dying = true;
  /// It has run no program of its own, so it may share pages with its parent.
  bool forked = false;
  uint64_t thread_count = 0;
  CpuTime own;
  CpuTime of_reaped_children;
};

struct Process : Stat {
  /// Resident or swapped out. Pages of files are left out, since the kernel can drop them.
  uint64_t anonymous_kb = 0;
  uint64_t shared_kb = 0;
  std::vector<Thread> threads;
};

Stat read_stat(pid_t pid);

// Parents come before their children.
std::vector<pid_t> descendants_of(pid_t root);
std::vector<Process> read_descendants();

/// How long a process's first thread has waited for a CPU. It can be read until the process is reaped.
uint64_t read_wait_us(pid_t pid);

/// Its memory, with each page divided among the processes that share it. The kernel walks its page tables for this.
uint64_t read_proportional_kb(const Process& process);

/// The MUSTER_RANK that it was started with.
std::optional<int> read_rank_variable(pid_t pid);

/// Makes the kernel pick this process before any daemon, if the host runs out of memory.
void offer_to_oom_killer(pid_t pid);

}  // namespace muster::meter
