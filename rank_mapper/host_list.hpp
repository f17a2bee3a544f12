// Hosts as users name them: `-H` lists and host files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster::rank_mapper {

struct HostEntry {
  std::string name;
  /// The account to log in as, if not the user's own.
  std::string user;
  /// Unset for a bare name in a host file that means "all of the host's cores".
  std::optional<int> slots;
  std::optional<int> max_slots;
};

/// Reads "node1:2,node[2-4]:4,me@big". A bare name is one slot, and a repeated name adds to its first entry.
std::vector<HostEntry> parse_host_list(std::string_view text);

}  // namespace muster::rank_mapper
