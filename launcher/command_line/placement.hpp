// The values of --map-by, --rank-by and --bind-to, in the words of Open MPI 4, Open MPI 5 and Hydra.
#pragma once

#include "launcher/command_line/draft.hpp"

namespace muster::command_line {

/// Fills in the request's mapping, all but its programs and hosts. Returns whether ranks follow the host file's lines.
bool settle_placement(Draft& draft);

}  // namespace muster::command_line
