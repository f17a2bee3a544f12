#include "rank_mapper/parts.hpp"

#include <array>

namespace muster::rank_mapper {
namespace {

bool together(const Cpu& one, const Cpu& other, Level level) {
  switch (level) {
    case Level::kThread:
      return false;
    case Level::kCore:
      return one.core == other.core && one.socket == other.socket;
    case Level::kCache:
      return one.cache == other.cache && one.socket == other.socket;
    case Level::kNuma:
      return one.numa == other.numa;
    case Level::kSocket:
      return one.socket == other.socket;
    case Level::kHost:
      break;
  }
  return true;
}

}  // namespace

std::vector<Part> parts_of(Part whole, Level level) {
  std::vector<Part> parts;
  for (size_t first = 0, end = 1; end <= whole.size(); ++end) {
    if (end < whole.size() && together(whole[first], whole[end], level)) continue;
    parts.push_back(whole.subspan(first, end - first));
    first = end;
  }
  return parts;
}

int count_parts(Part whole, Level level) { return static_cast<int>(parts_of(whole, level).size()); }

std::string_view level_name(Level level) {
  static constexpr std::array<std::string_view, 6> kNames = {"hardware thread", "core",   "cache",
                                                             "NUMA node",       "socket", "host"};
  return kNames.at(static_cast<size_t>(level));
}

}  // namespace muster::rank_mapper
