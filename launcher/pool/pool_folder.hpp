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

/// How `pool up` started the pool, until `pool down`.
std::string plan_file(const std::string& folder);

/// What `pool down` makes of the plan, for the next plain `pool up`.
std::string last_plan_file(const std::string& folder);

/// It is there if `pool down` left jobs in the queue that are meant for that pool's hosts, and not for this machine.
std::string parked_file(const std::string& folder);

std::string key_file(const std::string& folder);

/// A pool should be running here: somebody has set one up, and has not taken it down since.
bool is_managed(const std::string& folder);

/// The same, or it is down and has left its file or its jobs.
bool is_set_up(const std::string& folder);

}  // namespace muster::pool
