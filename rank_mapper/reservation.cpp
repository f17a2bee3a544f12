#include "rank_mapper/reservation.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

namespace muster::rank_mapper {
namespace {

using Cause = Shortfall::Cause;
/// Slots on each of one kind's candidates.
using Counts = std::vector<int64_t>;

bool has_room(const Candidate& candidate) { return candidate.free.covers(candidate.slot); }
int64_t sum(const Counts& counts) { return std::accumulate(counts.begin(), counts.end(), int64_t{0}); }

/// Gives each slot a host of its own, moving a kind to another of its hosts where that makes way for a choosier one.
class Matching {
 public:
  explicit Matching(std::span<const SlotKind> kinds) : kinds_(kinds), unseen_(kinds.size()), asked_(kinds.size()) {}

  std::optional<std::vector<Counts>> complete() {
    for (size_t kind = 0; kind < kinds_.size(); ++kind) {
      for (int64_t slot = 0; slot < kinds_[kind].count; ++slot) {
        ++round_;
        if (!gain_host(kind)) return std::nullopt;
      }
    }
    std::vector<Counts> counts;
    for (const SlotKind& kind : kinds_) counts.emplace_back(kind.candidates.size());
    for (const auto& [host, owner] : owners_) counts[owner.kind][owner.candidate] = 1;
    return counts;
  }

 private:
  struct Owner {
    size_t kind;
    size_t candidate;
  };

  bool gain_host(size_t kind) {
    asked_[kind] = round_;
    const std::vector<Candidate>& candidates = kinds_[kind].candidates;
    for (size_t& i = unseen_[kind]; i < candidates.size(); ++i) {
      if (has_room(candidates[i]) && owners_.try_emplace(candidates[i].host, Owner{kind, i}).second) return true;
    }
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (!has_room(candidates[i])) continue;
      const size_t rival = owners_.at(candidates[i].host).kind;
      if (asked_[rival] == round_ || !gain_host(rival)) continue;
      owners_[candidates[i].host] = {kind, i};
      return true;
    }
    return false;
  }

  std::span<const SlotKind> kinds_;
  std::unordered_map<int, Owner> owners_;
  std::vector<size_t> unseen_;
  std::vector<int64_t> asked_;
  int64_t round_ = 0;
};

/// `crowding` counts the job's slots of other kinds on each candidate.
std::optional<Counts> spread(int64_t slots, const Counts& sizes, const Counts& rooms, const Counts& crowding) {
  const auto up_to = [&](int64_t level) {
    Counts counts(sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i) counts[i] = std::clamp<int64_t>(level - crowding[i], 0, sizes[i]);
    return counts;
  };
  // The highest level to which every host can be filled without passing `slots`.
  int64_t level = 0;
  for (int64_t above = slots + *std::max_element(crowding.begin(), crowding.end()) + 1; above - level > 1;) {
    const int64_t middle = std::midpoint(level, above);
    (sum(up_to(middle)) <= slots ? level : above) = middle;
  }
  Counts counts = up_to(level);
  const Counts most = up_to(level + 1);
  int64_t left = slots - sum(counts);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > rooms[i]) return std::nullopt;
    if (left > 0 && counts[i] < std::min(most[i], rooms[i])) {
      ++counts[i];
      --left;
    }
  }
  return left == 0 ? std::optional(std::move(counts)) : std::nullopt;
}

std::optional<Counts> pack(int64_t slots, const Counts& rooms, const Counts& crowding) {
  if (sum(rooms) < slots) return std::nullopt;
  std::vector<size_t> order(rooms.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t one, size_t other) { return rooms[one] > rooms[other]; });
  Counts counts(rooms.size());
  auto next = order.begin();
  for (; rooms[*next] < slots; ++next) slots -= counts[*next] = rooms[*next];
  // The rest fits on one host: one that the job is on already, else the most wanted.
  const auto too_small = std::find_if(next, order.end(), [&](size_t i) { return rooms[i] < slots; });
  counts[*std::min_element(next, too_small, [&](size_t one, size_t other) {
    return std::pair(crowding[one] == 0, one) < std::pair(crowding[other] == 0, other);
  })] = slots;
  return counts;
}

/// Places kind after kind, the choosiest and largest first.
std::optional<std::vector<Counts>> share_hosts(std::span<const SlotKind> kinds, Placement placement) {
  std::vector<size_t> order(kinds.size());
  std::iota(order.begin(), order.end(), 0);
  const auto ease = [&](size_t kind) {
    const std::vector<Candidate>& candidates = kinds[kind].candidates;
    return std::tuple(candidates.size(), -candidates[0].slot.cpus, -candidates[0].slot.memory_mb, kind);
  };
  std::sort(order.begin(), order.end(), [&](size_t one, size_t other) { return ease(one) < ease(other); });

  std::unordered_map<int, std::pair<Resources, int64_t>> taken;
  std::vector<Counts> counts(kinds.size());
  for (const size_t index : order) {
    const SlotKind& kind = kinds[index];
    Counts sizes, rooms, crowding;
    for (Candidate candidate : kind.candidates) {
      const auto earlier = taken.find(candidate.host);
      if (earlier != taken.end()) {
        candidate.size -= earlier->second.first;
        candidate.free -= earlier->second.first;
      }
      sizes.push_back(slots_in(candidate.size, candidate.slot));
      rooms.push_back(slots_in(candidate.free, candidate.slot));
      crowding.push_back(earlier != taken.end() ? earlier->second.second : 0);
    }
    std::optional<Counts> placed =
        placement == Placement::kPack ? pack(kind.count, rooms, crowding) : spread(kind.count, sizes, rooms, crowding);
    if (!placed) return std::nullopt;
    counts[index] = std::move(*placed);
    for (size_t i = 0; i < kind.candidates.size(); ++i) {
      for (int64_t slot = 0; slot < counts[index][i]; ++slot) {
        auto& [resources, slots] = taken[kind.candidates[i].host];
        resources += kind.candidates[i].slot;
        ++slots;
      }
    }
  }
  return counts;
}

std::optional<Shortfall> count_room(std::span<const SlotKind> kinds, Placement placement) {
  const bool distinct = placement == Placement::kDistinct;
  for (size_t index = 0; index < kinds.size(); ++index) {
    int64_t found = 0;
    for (const Candidate& candidate : kinds[index].candidates) {
      if (has_room(candidate)) found += distinct ? 1 : slots_in(candidate.free, candidate.slot);
      if (found >= kinds[index].count) break;
    }
    if (found < kinds[index].count) {
      return Shortfall{distinct ? Cause::kHosts : Cause::kSlots, static_cast<int>(index), kinds[index].count, found};
    }
  }
  return std::nullopt;
}

Reservation reserve_in_one_zone(std::span<const SlotKind> kinds, Placement placement) {
  if (const std::optional<Shortfall> shortfall = count_room(kinds, placement)) return {{}, shortfall};
  const std::optional<std::vector<Counts>> counts =
      placement == Placement::kDistinct ? Matching(kinds).complete() : share_hosts(kinds, placement);
  if (!counts) return {{}, Shortfall{kinds.size() > 1 ? Cause::kMix : Cause::kUneven}};
  Reservation reservation;
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    for (size_t i = 0; i < kinds[kind].candidates.size(); ++i) {
      const Candidate& candidate = kinds[kind].candidates[i];
      reservation.slots.insert(reservation.slots.end(), (*counts)[kind][i],
                               {candidate.host, static_cast<int>(kind), candidate.slot});
    }
  }
  return reservation;
}

}  // namespace

Resources& Resources::operator+=(const Resources& more) {
  return *this = {cpus + more.cpus, memory_mb + more.memory_mb, gpus + more.gpus};
}

Resources& Resources::operator-=(const Resources& less) {
  return *this = {cpus - less.cpus, memory_mb - less.memory_mb, gpus - less.gpus};
}

int64_t slots_in(const Resources& room, const Resources& slot) {
  int64_t slots = room.cpus / slot.cpus;
  if (slot.memory_mb > 0) slots = std::min(slots, room.memory_mb / slot.memory_mb);
  if (slot.gpus > 0) slots = std::min(slots, room.gpus / slot.gpus);
  return std::max<int64_t>(slots, 0);
}

Reservation reserve(std::span<const SlotKind> kinds, Placement placement) {
  if (const std::optional<Shortfall> shortfall = count_room(kinds, placement)) return {{}, shortfall};
  const int first_zone = kinds[0].candidates[0].zone;
  const bool one_zone = std::ranges::all_of(kinds, [&](const SlotKind& kind) {
    return std::ranges::all_of(kind.candidates, [&](const Candidate& one) { return one.zone == first_zone; });
  });
  if (one_zone) return reserve_in_one_zone(kinds, placement);

  std::map<int, std::vector<SlotKind>> zones;
  std::vector<int> order;
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    for (const Candidate& candidate : kinds[kind].candidates) {
      std::vector<SlotKind>& zone = zones[candidate.zone];
      if (zone.empty()) {
        order.push_back(candidate.zone);
        for (const SlotKind& each : kinds) zone.push_back({each.count, {}});
      }
      zone[kind].candidates.push_back(candidate);
    }
  }
  for (const int zone : order) {
    if (Reservation found = reserve_in_one_zone(zones[zone], placement); !found.shortfall) return found;
  }
  return {{}, Shortfall{Cause::kZones}};
}

PlacementPlan plan_placement(std::vector<SlotKind> kinds, Placement wish) {
  for (SlotKind& kind : kinds) {
    for (Candidate& candidate : kind.candidates) candidate.free = candidate.size;
  }
  // Kinds that cannot be spread side by side may still pack.
  std::vector<Placement> rules = {wish};
  if (wish == Placement::kAuto || wish == Placement::kSpread) {
    rules = {Placement::kDistinct, Placement::kSpread, Placement::kPack};
  }
  PlacementPlan plan;
  for (const Placement rule : rules) {
    const Reservation reservation = reserve(kinds, rule);
    std::unordered_set<int> hosts;
    for (const Booking& booking : reservation.slots) hosts.insert(booking.host);
    plan = {rule, std::ssize(hosts), reservation.shortfall};
    if (!plan.impossible) break;
  }
  return plan;
}

}  // namespace muster::rank_mapper
