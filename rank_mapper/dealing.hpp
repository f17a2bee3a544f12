// The first half of a map: the host of each rank.
#pragma once

#include <span>

#include "rank_mapper/rank_map.hpp"

namespace muster::rank_mapper {

/// Fills in `program_sizes` and each rank's host.
RankMap deal_ranks(const MapRequest& request, std::span<const MapHost> hosts);

}  // namespace muster::rank_mapper
