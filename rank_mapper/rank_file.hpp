// Open MPI's rank files: "rank 0=node1 slot=1:0-2".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster::rank_mapper {

/// Cores by their position among those that the job may use, in one socket if that is set.
struct CoreRange {
  std::optional<int> socket;
  int first = 0;
  /// Unset: to the last.
  std::optional<int> last;
};

struct RankFileEntry {
  /// Empty if `host_number` is set.
  std::string host;
  /// From "+n2": a position in the job's hosts.
  std::optional<int> host_number;
  /// Empty: the rank is not bound.
  std::vector<CoreRange> cores;
};

/// One entry for each rank from 0 on. A rank that is missing or repeated is an InputError.
std::vector<RankFileEntry> parse_rank_file(std::string_view text, std::string_view file_name);

}  // namespace muster::rank_mapper
