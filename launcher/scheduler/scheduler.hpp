// The daemon: the core, its store and its links, and the turn that joins them.
#pragma once

#include "launcher/scheduler/broker.hpp"
#include "launcher/scheduler/control.hpp"

namespace muster::scheduler {

class Scheduler {
 public:
  /// Loads the queue and takes over what is still running. The caller holds the folder's lock.
  Scheduler(const std::string& folder, Mode mode, const wire::PoolSettings& settings);
  ~Scheduler();

  /// For Mode::kInspecting, which ends when this client does.
  void serve_one(os::Fd client) { control_.accept(std::move(client)); }
  /// SIGTERM ends it, and leaves the jobs running for the next scheduler.
  void run();

 private:
  void turn();
  /// Returns what kept the changes from the disk, if anything.
  std::string save();
  void act(const Actions& actions);
  void set_alarm(Time when, Time now);
  /// Once a long queue has drained. The C library would keep it.
  void give_back_memory();
  void end_if_unused();
  void refuse_parked_jobs() const;
  /// Deleted or replaced, so that no command can reach this scheduler.
  bool folder_is_gone() const;
  void watch_folder();
  wire::Reply configure(const wire::PoolSettings& settings);
  void shut_down();
  void continue_shutdown();

  Service service_;
  NodeLinks nodes_;
  Leaders leaders_;
  Broker broker_;
  Control control_;
  os::Timer turn_;
  os::Timer alarm_;
  os::Timer save_later_;
  os::Timer idle_;
  os::Timer deadline_;
  os::Timer folder_check_;
  ino_t queue_inode_ = 0;
  size_t most_jobs_ = 0;
  bool save_failed_ = false;
  std::set<int64_t> settled_;
  std::set<HostId> unwanted_;
  enum class Shutdown { kNone, kLeaders, kNodes, kLogs } shutdown_ = Shutdown::kNone;
  std::vector<std::string> hosts_not_told_;
};

}  // namespace muster::scheduler
