#pragma once

#include <functional>
#include <span>
#include <string>
#include <unordered_map>

#include "rank_mapper/rank_map.hpp"

namespace muster::rank_mapper {

/// Finds a job's hosts by any of their names.
class HostIndex {
 public:
  explicit HostIndex(std::span<const MapHost> hosts) : hosts_(hosts) {}

  /// A name that is none of theirs is an InputError.
  int find(const std::string& name);

 private:
  std::span<const MapHost> hosts_;
  /// Filled on first use: most jobs name no hosts.
  std::unordered_map<std::string, int> places_;
};

/// Describes the first few of `count` things, and says how many more there are.
std::string list_some(size_t count, const std::function<std::string(size_t)>& describe, std::string_view separator);

}  // namespace muster::rank_mapper
