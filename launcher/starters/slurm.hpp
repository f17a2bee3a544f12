// Agents on the nodes of a Slurm allocation, as one step of srun.
#pragma once

#include <span>

#include "launcher/leader/plan.hpp"

namespace muster::starters {

bool is_inside_slurm();

/// Each node with its CPUs as its slots, and its tasks as its limit on ranks.
std::vector<rank_mapper::MapHost> slurm_allocation();

/// `hosts` are some or all of the allocation's, in any order.
wire::Result run_with_srun(os::EventLoop& loop, const std::vector<rank_mapper::MapHost>& hosts,
                           leader::Settings settings);

}  // namespace muster::starters
