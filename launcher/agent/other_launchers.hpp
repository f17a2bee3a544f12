// A script may reach the real mpirun or Hydra, by a full path or after loading a module. On rank 0 they get the job's
// hosts, and a stand-in for ssh that starts their daemons inside the job. On other ranks they get one made-up host, so
// that they call the stand-in too, which then stops the job before it can run duplicate worlds.
#pragma once

#include <string>

#include "launcher/agent/session.hpp"
#include "launcher/os/process.hpp"
#include "launcher/wire/job.pb.h"

namespace muster::agent {

void write_host_files(const Session& session, const wire::Job& job);

os::Environment other_launcher_variables(const Session& session, bool is_first_rank);

/// "NAME slots=N" for each of the job's hosts.
std::string host_file(const Session& session);

/// Where the job's own processes reach this agent.
std::string call_socket(const Session& session);

}  // namespace muster::agent
