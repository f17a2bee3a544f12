#pragma once

#include <string>

namespace muster::pool {

/// MUSTER_POOL; else the site's pool, if this host has one; else the user's own for this host. It need not exist.
std::string pool_folder();

/// Where the scheduler lends CPUs to `muster run`.
std::string broker_socket(const std::string& folder);

}  // namespace muster::pool
