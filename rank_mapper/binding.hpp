// The second half of a map: the CPUs of each rank.
#pragma once

#include <span>

#include "rank_mapper/rank_map.hpp"

namespace muster::rank_mapper {

/// Sets the CPUs and CPU counts of one host's ranks, which are in rank order. Unless the request itself asks for
/// binding, they are bound only where `has_own_cores`: no other rank of the job has to use the same real cores.
void bind_ranks(const MapRequest& request, const MapHost& host, bool has_own_cores, std::span<RankPlace* const> ranks);

/// Binds one rank to the cores that its line of a rank file names.
void bind_to_listed_cores(const MapRequest& request, const MapHost& host, int rank, RankPlace& place);

}  // namespace muster::rank_mapper
