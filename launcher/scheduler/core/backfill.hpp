// Keeping hosts for a job that waits, and lending them meanwhile to jobs that cannot delay it.
#pragma once

#include <unordered_map>

#include "launcher/scheduler/core/shape.hpp"

namespace muster::scheduler {

/// A waiting job's hold on one host. A host has at most one.
struct Claim {
  JobId job;
  /// When the job will have started. kNever if that depends on a job with no time limit.
  Time until = kNever;
  /// What others may take for any length of time.
  Resources spare;
  bool needs_memory = false;

  /// Whether a job that ends at `end` is gone in time.
  bool outlasts(Time end) const { return until != kNever && end <= until; }
};

using Claims = std::unordered_map<HostId, Claim>;

/// What a job that would end at `end` may take of a claimed host.
Resources lendable(const Host& host, const Claim& claim, const Fit& fit, Time end);

struct Forecast {
  Time start = kNever;
  std::vector<rank_mapper::Booking> slots;
};

/// Where and when a shape can start soonest, on hosts that are not claimed. Where time limits do not tell, it takes the
/// hosts on which the fewest jobs must end, so what it has gathered stays its own from pass to pass.
std::optional<Forecast> forecast(Shape& shape, const HostTable& hosts, const Claims& claims, Time now);

void stake_claims(JobId job, const Forecast& expected, const HostTable& hosts, Claims& claims);

}  // namespace muster::scheduler
