// What exactly is run for each rank: the file, the folder and the environment.
#pragma once

#include <optional>

#include "launcher/agent/session.hpp"
#include "launcher/os/process.hpp"
#include "launcher/wire/job.pb.h"

namespace muster::agent {

constexpr int kPmiDescriptor = 3;

/// What an agent knows once its job has been described.
struct JobContext {
  const Session& session;
  const wire::AgentOrder& order;
  /// The CPUs that the job may use here.
  rank_mapper::CpuList cpus;
  wire::Job job;
};

/// A program, made ready for any number of ranks on this host.
struct PreparedProgram {
  os::Command command;
  /// The MPI library that it names, if any.
  std::string library;
  /// For the user.
  std::string notice;
};

/// Throws a Failure with code 127 or 126 if it cannot be found or run here.
PreparedProgram prepare_program(const JobContext& context, const mpi::Program& program, bool crowded);

/// All but the descriptors.
os::Command rank_command(const JobContext& context, const PreparedProgram& program, const wire::Launch& launch,
                         int local_rank);

/// Starts it as a shell would, and explains a failure that the kernel's error would not.
pid_t start_program(os::Command command);

}  // namespace muster::agent
