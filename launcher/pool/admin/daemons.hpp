// Starting and stopping a pool's daemons, here and over SSH.
#pragma once

#include <map>
#include <span>

#include "launcher/os/fd.hpp"
#include "launcher/wire/pool.pb.h"

namespace muster::pool {

/// Returns once it listens. `mode` is muster-scheduler's.
void start_scheduler(const std::string& folder, const std::string& mode, const wire::PoolSettings& settings);

/// Becomes one of the programs in libexec/muster, with `input` as its standard input.
[[noreturn]] void become_daemon(std::vector<std::string> arguments, const std::string& input);

/// The pool's key, which is made if there is none.
std::string ensure_key(const std::string& folder);

/// A host on the scheduler's machine is told the folder, and any other how to call `scheduler`.
wire::NodeSetup node_setup(const std::string& folder, const wire::HostSettings& host, const wire::Contact& scheduler);

/// Runs `muster-node MODE` on all of the hosts at once. Returns what went wrong, by host.
std::map<std::string, std::string> command_nodes(const std::string& folder, const std::string& mode,
                                                 std::span<const wire::HostSettings> hosts, uint16_t port);

}  // namespace muster::pool
