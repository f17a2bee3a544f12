// From a command line's request to what a leader needs.
#pragma once

#include "launcher/command_line/launch_request.hpp"
#include "launcher/leader/plan.hpp"

namespace muster::run {

void set_entries(const std::map<std::string, std::string>& variables,
                 google::protobuf::RepeatedPtrField<mpi::Entry>& entries);

mpi::Program to_message(const command_line::Program& program);

/// Where ranks read and write if the request names no files.
struct DefaultStreams {
  leader::RankStreams input_rank;
  streams::Destination output;
  streams::Destination error;
};

/// Maps the ranks, and throws an InputError if they do not fit. `request` must outlive the plan.
leader::Plan plan_request(const command_line::LaunchRequest& request, std::span<const rank_mapper::MapHost> hosts,
                          const DefaultStreams& defaults);

/// A job that reserved several hosts means to use them. So where its mpirun line gives only a count, and one for each
/// host at least, the ranks are spread evenly instead of filling the first hosts.
void spread_over_reservation(command_line::LaunchRequest& request, size_t host_count);

/// The variables by which an option, or a job's script, has chosen GPUs for a program.
std::map<std::string, std::string> gpu_choice(const command_line::LaunchRequest& request,
                                              const command_line::Program& program);

/// Makes a plan's ranks see no GPUs but those that a scheduler reserved for them.
void hide_unreserved_gpus(leader::Plan& plan);

}  // namespace muster::run
