// A pool's settings, from its TOML file or from a list of hosts.
#pragma once

#include <string>

#include "launcher/wire/pool.pb.h"
#include "rank_mapper/host_list.hpp"

namespace muster::pool {

/// Throws an InputError with the file and the line.
wire::PoolSettings parse_settings(std::string_view text, const std::string& path);

/// "a:2,b", where a bare name has the CPUs that are detected.
wire::PoolSettings settings_for_hosts(std::string_view list, bool simulated);

wire::HostSettings settings_for_host(const rank_mapper::HostEntry& entry, bool simulated);

/// What `pool init` writes.
std::string commented_settings(std::string_view hosts);

}  // namespace muster::pool
