// A cgroup for each agent, inside the one that MUSTER_CGROUP names or that systemd delegated to this daemon.
// With neither, every call does nothing. The keeper stays outside, beyond the reach of the job's memory limit.
#pragma once

#include <filesystem>
#include <vector>

#include "launcher/os/account.hpp"
#include "rank_mapper/topology.hpp"

namespace muster::node {

class JobCgroups {
 public:
  /// Clears those whose keepers ended while no daemon ran.
  JobCgroups();

  std::string confinement() const;

  /// The kernel may take milliseconds to move a process, so this is done while the agent is still a spare.
  void enter(pid_t keeper, const os::Account& account);
  void confine(pid_t keeper, const rank_mapper::CpuList& cpus) const;
  /// Kills whatever is left in it.
  void remove(pid_t keeper);

 private:
  std::filesystem::path root_;
  /// Their processes have been killed, and had not yet exited.
  std::vector<std::filesystem::path> dying_;
};

}  // namespace muster::node
