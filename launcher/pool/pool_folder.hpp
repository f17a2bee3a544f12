// Where a pool keeps its files, and what they are called.
#pragma once

#include <string>

namespace muster::pool {

/// MUSTER_POOL; else the site's pool, if this host has one or the user is root; else the user's own for this host.
/// It need not exist.
std::string pool_folder();

/// The same, whatever MUSTER_POOL and the site say.
std::string own_pool_folder();

/// Where the scheduler lends CPUs to `muster run`.
std::string broker_socket(const std::string& folder);

/// Where it takes every other command.
std::string control_socket(const std::string& folder);

/// Where the node daemons on its own machine call it.
std::string nodes_socket(const std::string& folder);

/// The abstract socket of a running job's leader. It needs no scheduler to be found, so it outlives one.
std::string leader_socket(const std::string& folder, const std::string& job);

/// Held by the running scheduler.
std::string scheduler_lock(const std::string& folder);

/// Held by whoever is starting or stopping the pool.
std::string admin_lock(const std::string& folder);

std::string queue_file(const std::string& folder);

/// What `pool init` writes.
std::string config_file(const std::string& folder);

/// How `pool up` last started the pool. `pool down` removes it.
std::string plan_file(const std::string& folder);

std::string key_file(const std::string& folder);

/// Somebody has set this pool up, so it is not one that `submit` starts and that stops when idle.
bool is_managed(const std::string& folder);

}  // namespace muster::pool
