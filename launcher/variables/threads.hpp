// The variables from which threaded libraries take their thread count.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/os/process.hpp"

namespace muster::variables {

/// Names more of them, with commas between.
constexpr const char* kMoreThreadVariables = "MUSTER_THREAD_VARIABLES";

std::vector<std::string> thread_variable_names(const os::Environment& environment);

/// What says `cpu_count` to each library that `environment` leaves undecided. Only a rank that is `confined` to a
/// reservation gets OpenMP's hard limit, which overrides the program's own choice too.
os::Environment thread_variables(int cpu_count, bool confined, const os::Environment& environment);

/// Removes thread variables other than those `chosen`: an inherited count was meant for another place.
void remove_inherited_thread_variables(std::span<const std::string> chosen, os::Environment& environment);

}  // namespace muster::variables
