// What the host and this process's cgroups, of either version, leave for jobs. Nothing here changes a cgroup.
// `root` is the folder that holds proc and sys.
#pragma once

#include <cstdint>
#include <string>

namespace muster::hardware {

struct Memory {
  int64_t total_mb = 0;
  /// Free, or held by caches that the kernel can drop.
  int64_t available_mb = 0;

  /// Under a twentieth is left, and under 4 GB.
  bool is_short() const;
};

Memory read_memory(const std::string& root = "");

/// `cpus`, or fewer if a quota of CPU time could not keep so many busy.
int cpus_within_quota(int cpus, const std::string& root = "");

}  // namespace muster::hardware
