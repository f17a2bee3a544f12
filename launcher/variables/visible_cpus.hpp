#pragma once

#include "launcher/os/process.hpp"

namespace muster::variables {

/// Preloads the library that makes the C library count MUSTER_CPUS. Throws a Failure if it cannot be preloaded.
void show_only_own_cpus(os::Environment& environment);

}  // namespace muster::variables
