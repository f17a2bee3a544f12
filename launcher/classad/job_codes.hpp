// The numbers that HTCondor's job ads hold.
#pragma once

#include "launcher/classad/ad.hpp"

namespace muster {

enum class JobStatus { kIdle = 1, kRunning = 2, kRemoved = 3, kCompleted = 4, kHeld = 5 };

/// A HoldReasonCode.
constexpr int kSubmittedOnHold = 15;

constexpr int kVanillaUniverse = 5;
constexpr int kParallelUniverse = 11;

inline bool is_parallel(const classad::Ad& job) { return job.integer("JobUniverse") == kParallelUniverse; }

}  // namespace muster
