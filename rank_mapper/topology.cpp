#include "rank_mapper/topology.hpp"

#include <algorithm>
#include <unordered_set>

namespace muster::rank_mapper {

CpuList cpu_ids(const Topology& topology) {
  CpuList ids;
  ids.reserve(topology.size());
  for (const Cpu& cpu : topology) ids.push_back(cpu.id);
  return ids;
}

Topology restrict_to(const Topology& topology, const CpuList& cpus) {
  const std::unordered_set<int> kept(cpus.begin(), cpus.end());
  Topology part = topology;
  std::erase_if(part, [&](const Cpu& cpu) { return !kept.contains(cpu.id); });
  return part;
}

std::string format_cpu_list(CpuList cpus) {
  std::sort(cpus.begin(), cpus.end());
  std::string text;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] <= cpus[last] + 1) ++last;
    if (!text.empty()) text += ',';
    text += std::to_string(cpus[first]);
    if (cpus[last] != cpus[first]) text += '-' + std::to_string(cpus[last]);
  }
  return text;
}

}  // namespace muster::rank_mapper
