#pragma once

#include <string>

namespace muster::run {

/// The batch script of `submit --to slurm`. Standard input holds the job's ad, where `cluster_mark` stands for the
/// number that Slurm has since given it.
int lead_slurm_batch(const std::string& cluster_mark);

}  // namespace muster::run
