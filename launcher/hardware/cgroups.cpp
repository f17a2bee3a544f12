#include "launcher/hardware/cgroups.hpp"

#include <format>

#include "launcher/hardware/kernel_files.hpp"
#include "rank_mapper/text.hpp"

namespace muster::hardware {

std::string job_cgroup_name(pid_t keeper) { return std::format("{}{}", kJobCgroupPrefix, keeper); }

std::filesystem::path own_cgroup() {
  const std::string memberships = read_kernel_file("/proc/self/cgroup");
  if (!memberships.starts_with("0::/")) return {};
  return "/sys/fs/cgroup" + memberships.substr(3, memberships.find('\n') - 3);
}

std::string describe_confinement(std::string_view controllers) {
  std::vector<std::string> used;
  for (const std::string_view name : words(controllers, " \n")) {
    if (name == "cpuset" || name == "memory") used.emplace_back(name);
  }
  return used.empty() ? "affinity with sampling" : std::format("cgroup v2 ({}) and sampling", join(used, ", "));
}

}  // namespace muster::hardware
