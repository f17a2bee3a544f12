#pragma once

#include <functional>
#include <map>

#include "launcher/os/event_loop.hpp"

namespace muster::agent {

/// Tells a script that only sleeps, or polls for a file, from one that is at work. No event says that, so it samples.
class ActivityWatch {
 public:
  /// `ranks` maps process groups to ranks. `on_change` gets a rank and the whole seconds for which it has been idle.
  ActivityWatch(os::EventLoop& loop, const std::map<pid_t, int>& ranks, std::function<void(int, int)> on_change);

 private:
  struct Work {
    uint64_t cpu_us = 0;
    uint64_t io_bytes = 0;
    /// Running, or waiting for a disk.
    bool active = false;
  };
  struct Record {
    int rank = 0;
    Work last;
    os::Clock::time_point idle_since;
    int reported_seconds = 0;
  };

  void sample();
  /// The group of the rank that started it, or zero.
  pid_t rank_of_orphan(pid_t pid) const;

  std::map<pid_t, Record> records_;
  std::function<void(int, int)> on_change_;
  os::Timer timer_;
};

}  // namespace muster::agent
