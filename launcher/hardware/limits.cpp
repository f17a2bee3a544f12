#include "launcher/hardware/limits.hpp"

#include <algorithm>
#include <format>
#include <vector>

#include "launcher/hardware/kernel_files.hpp"
#include "rank_mapper/text.hpp"

namespace muster::hardware {
namespace {

struct Cgroup {
  std::string folder;
  bool is_v2 = false;

  /// Its first number. Not positive where the file is missing, or says "max" or -1.
  int64_t number(const char* file) const { return std::strtoll(read_kernel_file(folder + file).c_str(), nullptr, 10); }
};

/// This process's cgroups for `controller`, and all above them, since any may set the limit.
std::vector<Cgroup> cgroups_for(std::string_view controller, const std::string& root) {
  std::vector<Cgroup> cgroups;
  const std::string memberships = read_kernel_file(root + "/proc/self/cgroup");
  for (const std::string_view line : words(memberships, "\n")) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool is_v2 = fields[1].empty();
    if (!is_v2 && !std::ranges::contains(split(fields[1], ','), controller)) continue;
    std::string folder = std::format("{}/sys/fs/cgroup/{}/", root, is_v2 ? "." : controller);
    cgroups.push_back({folder, is_v2});
    for (const std::string_view part : words(line.substr(line.find('/') + 1), "/"))
      cgroups.push_back({folder.append(part).append("/"), is_v2});
  }
  return cgroups;
}

}  // namespace

bool Memory::is_short() const { return available_mb < std::min<int64_t>(total_mb / 20, 4096); }

Memory read_memory(const std::string& root) {
  const std::string host = read_kernel_file(root + "/proc/meminfo");
  Memory memory{static_cast<int64_t>(number_after(host, "MemTotal:") >> 10),
                static_cast<int64_t>(number_after(host, "MemAvailable:") >> 10)};
  for (const Cgroup& cgroup : cgroups_for("memory", root)) {
    const int64_t limit_mb = cgroup.number(cgroup.is_v2 ? "memory.max" : "memory.limit_in_bytes") >> 20;
    if (limit_mb <= 0 || limit_mb >= static_cast<int64_t>(number_after(host, "MemTotal:") >> 10)) continue;
    const std::string counters = read_kernel_file(cgroup.folder + "memory.stat");
    const std::string prefix = cgroup.is_v2 ? "\n" : "\ntotal_";
    const auto cached = static_cast<int64_t>(number_after(counters, prefix + "inactive_file ") +
                                             number_after(counters, prefix + "active_file "));
    const int64_t used = cgroup.number(cgroup.is_v2 ? "memory.current" : "memory.usage_in_bytes") - cached;
    memory.total_mb = std::min(memory.total_mb, limit_mb);
    memory.available_mb = std::clamp<int64_t>(limit_mb - (used >> 20), 0, memory.available_mb);
  }
  return memory;
}

int cpus_within_quota(int cpus, const std::string& root) {
  for (const Cgroup& cgroup : cgroups_for("cpu", root)) {
    const int64_t quota = cgroup.number(cgroup.is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
    if (quota <= 0) continue;
    const int64_t period = cgroup.is_v2
                               ? static_cast<int64_t>(number_after(read_kernel_file(cgroup.folder + "cpu.max"), " "))
                               : cgroup.number("cpu.cfs_period_us");
    if (period > 0) cpus = static_cast<int>(std::min<int64_t>(cpus, (quota + period - 1) / period));
  }
  return cpus;
}

}  // namespace muster::hardware
