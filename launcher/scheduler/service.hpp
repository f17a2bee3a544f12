// What the scheduler's parts share. They change the core and call `wake`; one turn then serves all that woke it.
#pragma once

#include "launcher/os/event_loop.hpp"
#include "launcher/scheduler/store.hpp"

namespace muster::scheduler {

enum class Mode {
  /// `pool up` started it, and is about to start node daemons.
  kStarting,
  kForeground,
  /// It starts no job, and waits to be shut down.
  kClosing,
  /// It serves one command from the queue of a pool that is down.
  kInspecting,
};

Time current_time();

struct Service {
  /// `failure` is empty if all is on disk.
  using OnSaved = std::function<void(const std::string& failure)>;

  Service(std::string pool_folder, Mode how) : folder(std::move(pool_folder)), mode(how), store(folder) {}

  void when_saved(OnSaved callback) {
    save_waiters.push_back(std::move(callback));
    wake();
  }

  /// Runs now, unless hosts are being started, in which case what fits the pool is not yet known.
  void when_assembled(os::Callback callback) {
    if (is_assembling()) return assembly_waiters.push_back(std::move(callback));
    callback();
  }

  bool is_assembling() const;
  /// Whether every host is this machine, so that nothing need listen beyond it.
  bool one_machine() const;

  const std::string folder;
  Mode mode;
  os::EventLoop loop;
  Store store;
  Core core;
  os::Callback wake;
  /// Shows those who wait for a job how far its files have come.
  std::function<void(const JobId&, const std::string& line)> show_progress;
  std::vector<OnSaved> save_waiters;
  std::vector<os::Callback> assembly_waiters;
  /// Since when `pool up` has been starting hosts, or zero.
  Time assembling_since = 0;
};

/// How long hosts that the pool knows already hold it up while they are started again.
constexpr Time kRestartPause = 3 * kSecond;

}  // namespace muster::scheduler
