#pragma once

#include "launcher/os/process.hpp"

namespace muster::variables {

/// Inside an HTCondor or Slurm job, removes the thread variables that state the whole slot's CPUs, so that each rank is
/// told its own share instead. One that the job's submit file set stays.
void remove_slot_wide_thread_variables(os::Environment& environment);

}  // namespace muster::variables
