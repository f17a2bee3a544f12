// Measures a job's processes on one host, and keeps them to its CPUs and memory.
//
// CPU time comes from the kernel as each process is reaped, so it is exact, and a short job is never sampled. Memory,
// busy threads and affinity have no event: they are sampled from /proc, as often as a fixed share of a core pays for.
#pragma once

#include <sys/resource.h>

#include <functional>
#include <unordered_map>

#include "launcher/meter/memory.hpp"
#include "rank_mapper/topology.hpp"

namespace muster::meter {

class Meter {
 public:
  struct Setup {
    /// Empty: the job has no reservation, and its threads may move as they like.
    rank_mapper::CpuList reserved_cpus;
    std::optional<wire::MemoryShare> memory;
    /// Inside another job, whose own meter looks at the same processes.
    bool nested = false;
    /// Called once, with the figures.
    std::function<void(const std::string&)> on_over_memory;
  };

  /// This process must be a subreaper.
  Meter(os::EventLoop& loop, Setup setup);

  /// `pid` leads a process group. `cpus` is empty if the rank is not bound.
  void add_rank(pid_t pid, const mpi::Process& process, int cpu_count, rank_mapper::CpuList cpus);

  /// As waitpid(-1, &status, WNOHANG).
  pid_t reap(int& status);

  /// Counts the processes that still live, before something else kills and reaps them.
  void stop();

  wire::Usage usage() const;

 private:
  /// Of one rank, or of the processes that belong to none.
  struct Account {
    wire::Usage usage;
    rank_mapper::CpuList cpus;
    os::Clock::time_point started;
    /// What samples saw. It is the more only if a parent that ignores SIGCHLD let the kernel discard its children.
    CpuTime sampled;
    uint32_t last_busy_threads = 0;
  };
  struct Seen {
    size_t account = 0;
    CpuTime own;
  };
  static constexpr size_t kNoRank = 0;

  size_t account_of_orphan(pid_t pid, pid_t group) const;
  void sample();
  void report_excess(const std::optional<std::string>& figures);
  std::vector<Process> take_stock();
  void confine(const Process& process, Account& account) const;
  double share_of_core(double for_whole_host) const;

  Setup setup_;
  std::vector<Account> accounts_;
  std::unordered_map<pid_t, size_t> groups_;
  std::unordered_map<pid_t, Seen> seen_;
  std::unordered_map<pid_t, uint64_t> thread_waits_us_;
  /// The host's own peaks, which are not the sums of the ranks'.
  Account whole_;
  /// What this process had reaped before this job, and the largest that it has reaped for it.
  rusage earlier_{};
  uint64_t largest_reaped_kb_ = 0;
  MemoryGauge memory_;
  Allowance allowance_;
  os::Clock::time_point last_sample_;
  os::Timer timer_;
};

}  // namespace muster::meter
