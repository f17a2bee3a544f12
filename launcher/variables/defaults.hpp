// The variables that Muster sets for a rank only because the user did not.
//
// They are listed in MUSTER_DEFAULTS, so that an mpirun call inside the job can tell them from the script's own, and
// work them out afresh for its ranks.
#pragma once

#include "launcher/os/process.hpp"

namespace muster::variables {

/// Adds those of `defaults` that `environment` lacks.
void add_defaults(const os::Environment& defaults, os::Environment& environment);

/// Takes out what `add_defaults` put in, unless it has been changed since.
void remove_defaults(os::Environment& environment);

/// Whether this process was given one for `name`, whatever has become of it since.
bool was_given_default(std::string_view name);

}  // namespace muster::variables
