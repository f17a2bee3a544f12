#pragma once

#include <string>
#include <vector>

namespace muster::rank_mapper {

/// One hardware thread. `id` is the kernel's number; the others only tell which threads share what.
struct Cpu {
  int id = 0;
  int core = 0;
  int cache = 0;
  int numa = 0;
  int socket = 0;
};

/// The CPUs that may be used, neighbours together: a core's threads, then a cache's cores, and so on.
using Topology = std::vector<Cpu>;

/// Kernel CPU numbers.
using CpuList = std::vector<int>;

CpuList cpu_ids(const Topology& topology);

/// The part of `topology` that `cpus` names.
Topology restrict_to(const Topology& topology, const CpuList& cpus);

/// In the kernel's notation: "0-3,8".
std::string format_cpu_list(CpuList cpus);

}  // namespace muster::rank_mapper
