#include "rank_mapper/host_index.hpp"

#include <algorithm>
#include <format>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::rank_mapper {

int HostIndex::find(const std::string& name) {
  if (places_.empty()) {
    for (int host = 0; host < std::ssize(hosts_); ++host) places_.emplace(lower_case(hosts_[host].name), host);
    for (int host = 0; host < std::ssize(hosts_); ++host) {
      for (const std::string& alias : hosts_[host].aliases) places_.emplace(lower_case(alias), host);
    }
  }
  if (const auto place = places_.find(lower_case(name)); place != places_.end()) return place->second;
  throw InputError(std::format("host {} is not among this job's hosts ({}): name only those, or leave the hosts out",
                               name, list_some(hosts_.size(), [&](size_t host) { return hosts_[host].name; }, ", ")));
}

std::string list_some(size_t count, const std::function<std::string(size_t)>& describe, std::string_view separator) {
  constexpr size_t kMostListed = 8;
  std::vector<std::string> items;
  for (size_t index = 0; index < std::min(count, kMostListed); ++index) items.push_back(describe(index));
  if (count > kMostListed) items.push_back(std::format("{} more", count - kMostListed));
  return join(items, separator);
}

std::vector<MapHost> narrow_hosts(std::span<const MapHost> allocation, std::span<const HostEntry> wanted) {
  if (wanted.empty()) return {allocation.begin(), allocation.end()};
  HostIndex index(allocation);
  std::vector<MapHost> kept;
  std::unordered_map<int, size_t> places;
  for (const HostEntry& entry : wanted) {
    const int host = index.find(entry.name);
    const auto [place, is_new] = places.try_emplace(host, kept.size());
    if (is_new) {
      kept.push_back(allocation[host]);
      if (!entry.bare) kept.back().rank_limit = entry.slots;
      if (entry.max_slots) kept.back().max_slots = entry.max_slots;
    } else {
      std::optional<int>& limit = kept[place->second].rank_limit;
      limit = std::min(limit.value_or(1) + entry.slots.value_or(1), kMaxRanks);
    }
  }
  return kept;
}

}  // namespace muster::rank_mapper
