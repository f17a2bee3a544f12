// Commands given by a job's own processes. The job is their broker.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "launcher/command_line/launch_request.hpp"
#include "launcher/starters/broker.hpp"

namespace muster::run {

bool is_inside_job();

/// Throws if the job is over.
os::Fd connect_to_job();

/// An mpirun or `muster run` call. Node 0's launches; the others' wait for it. `parse` reads `arguments`.
int run_inside_job(os::EventLoop& loop, std::span<const std::string> arguments,
                   const std::function<command_line::LaunchRequest()>& parse);

/// Runs one command in the job, at the host or node that `place` names.
int exec_in_job(starters::Broker& job, const std::string& place, wire::Call::Kind kind,
                const command_line::Caller& caller, std::vector<std::string> command);

/// What a real mpirun or Hydra calls in place of ssh: [OPTION...] HOST SHELL-TEXT...
int stand_in_for_ssh(os::EventLoop& loop, std::span<const std::string> arguments, const command_line::Caller& caller);

}  // namespace muster::run
