// A topology cut into cores, caches, NUMA nodes or sockets.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "rank_mapper/rank_map.hpp"

namespace muster::rank_mapper {

/// Neighbouring CPUs of a topology.
using Part = std::span<const Cpu>;

std::vector<Part> parts_of(Part whole, Level level);
int count_parts(Part whole, Level level);

/// "core", "NUMA node".
std::string_view level_name(Level level);

}  // namespace muster::rank_mapper
