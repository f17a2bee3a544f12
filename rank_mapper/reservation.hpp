// Choosing hosts for all of a job's slots, or for none.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace muster::rank_mapper {

struct Resources {
  int64_t cpus = 0;
  int64_t memory_mb = 0;
  int64_t gpus = 0;

  Resources& operator+=(const Resources& more);
  Resources& operator-=(const Resources& less);
  bool operator==(const Resources&) const = default;

  bool covers(const Resources& need) const {
    return cpus >= need.cpus && (need.memory_mb == 0 || memory_mb >= need.memory_mb) &&
           (need.gpus == 0 || gpus >= need.gpus);
  }
};

/// How many times `slot`, which has at least one CPU, goes into `room`.
int64_t slots_in(const Resources& room, const Resources& slot);

enum class Placement {
  /// Distinct if there are hosts enough, else spread.
  kAuto,
  /// Each slot on a host of its own.
  kDistinct,
  /// As evenly as the hosts' sizes allow. It waits for a busy host rather than crowd the others.
  kSpread,
  /// On as few hosts as what is free allows.
  kPack,
};

/// A host that could serve a kind of slot.
struct Candidate {
  int host = 0;
  /// A job stays within one zone.
  int zone = 0;
  /// What one slot takes there.
  Resources slot;
  Resources size;
  Resources free;
};

/// Slots that are alike.
struct SlotKind {
  int64_t count = 1;
  /// The most wanted first. No host twice.
  std::vector<Candidate> candidates;
};

struct Booking {
  int host = 0;
  int kind = 0;
  Resources slot;
};

struct Shortfall {
  enum class Cause {
    /// `found` of the `needed` hosts have room.
    kHosts,
    /// There is room for `found` of the `needed` slots.
    kSlots,
    /// There is room enough, but not evenly spread.
    kUneven,
    /// There is room enough, but not within one zone.
    kZones,
    /// There is room for each kind, but not for all together.
    kMix,
  };
  Cause cause = Cause::kHosts;
  int kind = 0;
  int64_t needed = 0;
  int64_t found = 0;
};

struct Reservation {
  /// Kind by kind, then in the candidates' order. Empty if there is a shortfall.
  std::vector<Booking> slots;
  std::optional<Shortfall> shortfall;

  int64_t cpus() const {
    int64_t sum = 0;
    for (const Booking& booking : slots) sum += booking.slot.cpus;
    return sum;
  }
};

/// Books from what is free. `placement` comes from `plan_placement`.
Reservation reserve(std::span<const SlotKind> kinds, Placement placement);

struct PlacementPlan {
  /// Never kAuto.
  Placement placement = Placement::kDistinct;
  /// How many hosts it would take if all were idle.
  int64_t hosts = 0;
  /// Set if even idle hosts would not do.
  std::optional<Shortfall> impossible;
};

/// Settles the rule by the hosts' sizes alone, so that it does not depend on what else is running.
PlacementPlan plan_placement(std::vector<SlotKind> kinds, Placement wish);

}  // namespace muster::rank_mapper
