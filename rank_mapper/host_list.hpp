// Hosts as users name them: `-H` lists and host files.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace muster::rank_mapper {

constexpr size_t kMaxHostNames = 1'000'000;
constexpr int kMaxRanks = 10'000'000;

struct HostEntry {
  std::string name;
  /// The account to log in as, if not the user's own.
  std::string user;
  /// Unset for a bare name in a host file that means "all of the host's cores".
  std::optional<int> slots;
  std::optional<int> max_slots;
  /// It was named once, with no count. Inside an allocation that keeps all the host's slots.
  bool bare = false;
};

/// Reads "node1:2,node[2-4]:4,me@big". A bare name is one slot, and a repeated name adds to its first entry.
std::vector<HostEntry> parse_host_list(std::string_view text);

/// The same, but with one entry for each mention, in order.
std::vector<HostEntry> parse_host_mentions(std::string_view text);

/// Adds each repeated name to its first entry.
std::vector<HostEntry> merge_hosts(std::span<const HostEntry> mentions);

/// Refuses what cannot be an account's name, and quotes `item` as the place.
void check_account(std::string_view user, std::string_view item);

/// Reads a count of slots, ranks or CPUs, from 1 to kMaxRanks. `what` begins the error.
int parse_count(std::string_view text, std::string_view what);

}  // namespace muster::rank_mapper
