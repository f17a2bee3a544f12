// How many ranks each host has room for, and what to say when that is too few.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "rank_mapper/rank_map.hpp"

namespace muster::rank_mapper {

/// One host's part in one program.
struct Share {
  int host = 0;
  /// Ranks that it takes without being oversubscribed.
  int room = 0;
  /// Ranks that it takes at all.
  int most = 0;
  int ranks = 0;
};

int64_t total_of(std::span<const Share> shares, int Share::* field);

/// Each host's room before any rank is placed.
std::vector<int> count_slots(const MapRequest& request, std::span<const MapHost> hosts);

/// `taken` ranks of earlier programs have used slots already.
[[noreturn]] void refuse_too_few_slots(const MapRequest& request, std::span<const MapHost> hosts,
                                       std::span<const Share> shares, int64_t ranks, int64_t taken);

}  // namespace muster::rank_mapper
