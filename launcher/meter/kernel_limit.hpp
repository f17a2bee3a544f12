#pragma once

#include <filesystem>
#include <optional>

#include "launcher/wire/job.pb.h"

namespace muster::meter {

/// Where this agent has a cgroup, the kernel stops a job that outgrows its request between two samples.
class KernelLimit {
 public:
  /// What the agent holds by now, such as input files on a tmpfs, is not counted against the job.
  explicit KernelLimit(const std::optional<wire::MemoryShare>& share);
  KernelLimit(const KernelLimit&) = delete;
  KernelLimit& operator=(const KernelLimit&) = delete;
  /// The agent may take another job.
  ~KernelLimit();

  /// If the kernel has killed a process for it: how much the job had reached.
  std::optional<uint64_t> reached_kb() const;

 private:
  std::filesystem::path cgroup_;
  uint64_t allowed_kb_ = 0;
  /// Of this agent's earlier jobs.
  uint64_t earlier_kills_ = 0;
};

}  // namespace muster::meter
