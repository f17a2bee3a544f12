// Agents on hosts that no scheduler gave us: this one as a child process, the others over SSH.
#pragma once

#include <span>

#include "launcher/leader/plan.hpp"
#include "rank_mapper/host_list.hpp"

namespace muster::starters {

/// Whether `host` is plainly this machine and this account. Other names for it still work, through SSH.
bool is_this_host(const rank_mapper::HostEntry& host);

/// This host goes by its own name, since "localhost" would mean something else to the others.
rank_mapper::MapHost unreserved_host(const rank_mapper::HostEntry& host);

wire::Result run_directly(os::EventLoop& loop, std::span<const rank_mapper::HostEntry> hosts,
                          leader::Settings settings);

}  // namespace muster::starters
