// Which files travel, for each way of asking for a job.
#pragma once

#include "launcher/classad/ad.hpp"
#include "launcher/command_line/launch_request.hpp"
#include "launcher/staging/shipment.hpp"
#include "launcher/submit/job_command.hpp"

namespace muster::run {

/// `muster run --stage`. Each host is one node.
staging::Shipment staged_shipment(const command_line::LaunchRequest& request, const rank_mapper::RankMap& map,
                                  size_t host_count);

/// What a submitted job's ad says of all its nodes. Nothing with should_transfer_files = NO.
std::optional<staging::Shipment> submitted_shipment(const classad::Ad& job);

/// `starter` is the command line of a job whose executable is mpirun, or null.
void add_node(staging::Shipment& shipment, size_t host, const classad::Ad& proc, const submit::NodeCommand& command,
              const command_line::LaunchRequest* starter);

}  // namespace muster::run
