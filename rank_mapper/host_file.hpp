#pragma once

#include <string_view>
#include <vector>

#include "rank_mapper/host_list.hpp"

namespace muster::rank_mapper {

/// Reads a host file in the notation of Open MPI, Hydra, PBS or Grid Engine. There is one entry for each mention, in
/// order, for `merge_hosts`. A bare name has no `slots`. Errors begin with `file_name` and the line.
std::vector<HostEntry> parse_host_file(std::string_view text, std::string_view file_name);

}  // namespace muster::rank_mapper
