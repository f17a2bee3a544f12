// Version 2 cgroups. A node daemon that has one to manage makes a child of it for each agent.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace muster::hardware {

/// Followed by the pid of the agent's keeper.
constexpr std::string_view kJobCgroupPrefix = "muster-job-";

std::string job_cgroup_name(pid_t keeper);

/// This process's, where version 2 is the only one mounted.
std::filesystem::path own_cgroup();

/// In words, for a job whose cgroup has these controllers, which may be none.
std::string describe_confinement(std::string_view controllers);

}  // namespace muster::hardware
