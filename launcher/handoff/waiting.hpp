// `submit --wait` for a job of another system. Neither offers an event to wait on: condor_wait needs a log and never
// returns for a held job, and `sbatch --wait` exits with 0 for a job that was cancelled before it ran.
#pragma once

#include <string>

namespace muster::handoff {

// They return the job's exit code, and throw a Failure if it is held or removed.
/// A gang's procs are one job.
int wait_for_htcondor(const std::string& cluster, int64_t jobs, int64_t procs);
int wait_for_slurm(const std::string& job);

}  // namespace muster::handoff
