#include "launcher/scheduler/core/backfill.hpp"

#include <algorithm>
#include <numeric>

namespace muster::scheduler {
namespace {

using rank_mapper::Candidate;
using rank_mapper::Placement;
using rank_mapper::SlotKind;

struct Release {
  Time end;
  /// How many jobs on the host end before it.
  int depth;
  int position;
  const Lease* lease;
};

/// The ends of running jobs that could help, soonest first.
std::vector<Release> useful_releases(const std::vector<SlotKind>& kinds, Placement placement, const HostTable& hosts) {
  std::vector<Resources> wanted(hosts.size());
  for (const SlotKind& kind : kinds) {
    for (const Candidate& one : kind.candidates) {
      const int64_t most = placement == Placement::kDistinct ? 1 : std::min(kind.count, one.size.cpus);
      wanted[one.host] += {one.slot.cpus * most, one.slot.memory_mb * most, one.slot.gpus * most};
    }
  }
  std::vector<Release> releases;
  for (const HostId id : hosts.by_name()) {
    const Host& host = hosts[id];
    if (wanted[id].cpus == 0) continue;
    Resources free = host.free;
    for (int depth = 0; depth < std::ssize(host.leases) && !free.covers(wanted[id]); ++depth) {
      releases.push_back({host.leases[depth].end, depth, host.position, &host.leases[depth]});
      free += host.leases[depth].resources;
    }
  }
  // The usable hosts were gone through in order of name, which a stable sort keeps among equals.
  std::ranges::stable_sort(releases, {}, [](const Release& one) { return std::pair(one.end, one.depth); });
  return releases;
}

Resources least(const Resources& one, const Resources& other) {
  return {std::min(one.cpus, other.cpus), std::min(one.memory_mb, other.memory_mb), std::min(one.gpus, other.gpus)};
}

}  // namespace

Resources lendable(const Host& host, const Claim& claim, const Fit& fit, Time end) {
  if (claim.outlasts(end)) return host.free;
  Resources room = least(host.free, claim.spare);
  if (claim.needs_memory && fit.slot.memory_mb == 0 && host.size.memory_mb > 0) {
    // Its share of the memory would be booked all the same.
    room.cpus = std::min(room.cpus, claim.spare.memory_mb * host.size.cpus / host.size.memory_mb);
  }
  return room;
}

std::optional<Forecast> forecast(Shape& shape, const HostTable& hosts, const Claims& claims, Time now) {
  const Placement placement = shape.placement(hosts, now);
  const auto usable = [&](HostId id) { return hosts[id].in_service() && !claims.contains(id); };
  // The hosts that count decide an even spread, usable or not.
  std::vector<SlotKind> kinds = shape.candidates(hosts, now, [&](HostId id, const Fit&) -> std::optional<Resources> {
    if (usable(id)) return hosts[id].free;
    return placement == Placement::kSpread && hosts[id].counts ? std::optional(Resources()) : std::nullopt;
  });
  std::vector<Release> releases = useful_releases(kinds, placement, hosts);
  std::erase_if(releases, [&](const Release& one) { return !usable(hosts.by_name()[one.position]); });

  size_t applied = 0;
  std::vector<Resources> change(hosts.size());
  const auto reserve_after = [&](size_t count) {
    std::ranges::fill(change, Resources());
    const auto host_of = [&](size_t index) { return hosts.by_name()[releases[index].position]; };
    for (; applied < count; ++applied) change[host_of(applied)] += releases[applied].lease->resources;
    for (; applied > count; --applied) change[host_of(applied - 1)] -= releases[applied - 1].lease->resources;
    for (SlotKind& kind : kinds) {
      for (Candidate& one : kind.candidates) one.free += change[one.host];
    }
    return reserve(kinds, placement);
  };

  // The fewest releases that are enough: by doubling, since few usually are, and then by halving.
  size_t too_few = 0;
  size_t enough = 0;
  rank_mapper::Reservation best = reserve(kinds, placement);
  while (best.shortfall) {
    if (enough == releases.size()) return std::nullopt;
    too_few = enough;
    enough = std::min(std::max<size_t>(2 * enough, shape.slots), releases.size());
    best = reserve_after(enough);
  }
  while (enough - too_few > 1) {
    const size_t middle = std::midpoint(too_few, enough);
    rank_mapper::Reservation tried = reserve_after(middle);
    (tried.shortfall ? too_few : enough) = middle;
    if (!tried.shortfall) best = std::move(tried);
  }
  return Forecast{enough == 0 ? now : std::max(now, releases[enough - 1].end), std::move(best.slots)};
}

void stake_claims(JobId job, const Forecast& expected, const HostTable& hosts, Claims& claims) {
  for (const rank_mapper::Booking& booking : expected.slots) {
    const Host& host = hosts[booking.host];
    const auto [entry, is_new] = claims.try_emplace(booking.host, Claim{job, expected.start, host.free});
    Claim& claim = entry->second;
    for (const Lease& lease : host.leases) {
      if (is_new && claim.outlasts(lease.end)) claim.spare += lease.resources;
    }
    claim.spare -= booking.slot;
    claim.needs_memory |= booking.slot.memory_mb > 0;
  }
}

}  // namespace muster::scheduler
