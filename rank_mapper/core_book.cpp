#include "rank_mapper/core_book.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "rank_mapper/parts.hpp"

namespace muster::rank_mapper {
namespace {

/// One search for CPUs. It works with positions in the topology.
class Search {
 public:
  Search(const Topology& topology, const std::vector<int>& holders, size_t first)
      : topology_(topology), holders_(holders), first_(first) {}

  std::vector<size_t> find(size_t count) const {
    for (const Level level : {Level::kCache, Level::kNuma, Level::kSocket}) {
      if (const Part part = tightest_fit(level, count); !part.empty()) return best_in(part, count);
    }
    return best_in(topology_, count);
  }

 private:
  size_t position(const Cpu& cpu) const { return static_cast<size_t>(&cpu - topology_.data()); }
  size_t distance(const Cpu& cpu) const { return (position(cpu) + topology_.size() - first_) % topology_.size(); }

  size_t count_free(Part part) const {
    return std::ranges::count_if(part, [&](const Cpu& cpu) { return holders_[position(cpu)] == 0; });
  }

  size_t count_in_free_cores(Part part) const {
    size_t count = 0;
    for (const Part core : parts_of(part, Level::kCore)) count += count_free(core) == core.size() ? core.size() : 0;
    return count;
  }

  /// The part with the least room that is still enough, which keeps large parts whole for large jobs.
  Part tightest_fit(Level level, size_t count) const {
    Part best;
    std::pair<size_t, size_t> best_score;
    for (const Part part : parts_of(topology_, level)) {
      const std::pair score(count_in_free_cores(part), distance(part.back()));
      if (score.first < count || (!best.empty() && best_score < score)) continue;
      best = part;
      best_score = score;
    }
    return best;
  }

  /// Free cores first, then the free threads of busy cores, then the CPUs that the fewest jobs share.
  std::vector<size_t> best_in(Part part, size_t count) const {
    std::vector<std::tuple<int, bool, size_t, size_t>> ranked;
    for (const Part core : parts_of(part, Level::kCore)) {
      const bool busy = count_free(core) < core.size();
      for (const Cpu& cpu : core) {
        ranked.emplace_back(holders_[position(cpu)], busy, distance(core.back()), position(cpu));
      }
    }
    std::sort(ranked.begin(), ranked.end());
    std::vector<size_t> positions;
    for (size_t index = 0; index < count; ++index) positions.push_back(std::get<3>(ranked[index]));
    std::ranges::sort(positions);
    return positions;
  }

  const Topology& topology_;
  const std::vector<int>& holders_;
  size_t first_;
};

void change_holders(const Topology& topology, const CpuList& cpus, int change, std::vector<int>& holders) {
  const std::unordered_set<int> named(cpus.begin(), cpus.end());
  for (size_t position = 0; position < topology.size(); ++position) {
    if (named.contains(topology[position].id)) holders[position] = std::max(0, holders[position] + change);
  }
}

}  // namespace

CoreBook::CoreBook(Topology topology, int first)
    : topology_(std::move(topology)),
      holders_(topology_.size()),
      first_(topology_.empty() ? 0 : static_cast<size_t>(first) % topology_.size()) {}

CpuList CoreBook::take(int count) {
  CpuList cpus;
  if (count < 1) return cpus;
  for (const size_t position : Search(topology_, holders_, first_).find(std::min<size_t>(count, topology_.size()))) {
    ++holders_[position];
    cpus.push_back(topology_[position].id);
  }
  return cpus;
}

void CoreBook::take(const CpuList& cpus) { change_holders(topology_, cpus, 1, holders_); }

void CoreBook::give_back(const CpuList& cpus) { change_holders(topology_, cpus, -1, holders_); }

}  // namespace muster::rank_mapper
