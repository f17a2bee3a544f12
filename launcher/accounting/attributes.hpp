// Usage as attributes of a job's ad, under HTCondor's names where it has one.
#pragma once

#include <array>
#include <optional>

#include "launcher/accounting/usage.hpp"
#include "launcher/classad/ad.hpp"

namespace muster::accounting {

/// The most ranks whose own figures a job's ad keeps.
constexpr int kMostRanksKept = 1024;

/// Writes the figures of an attempt over those of the last. As in HTCondor, the Cumulative ones add up.
void record_usage(const wire::Usage& usage, classad::Ad& job);

/// Nothing if the job never ran.
std::optional<wire::Usage> recorded_usage(const classad::Ad& job);

inline constexpr std::array kTimeLimitAttributes = {"AllowedExecuteDuration", "AllowedJobDuration", "MaxRuntime"};

/// In seconds, or 0 if the job has none.
int64_t least_time_limit(const classad::Ad& job);

/// Of a job that has been given its slots.
Request request_of(const classad::Ad& job);

}  // namespace muster::accounting
