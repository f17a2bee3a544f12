// A job whose leader is the user's own command: its ranks read and write what that command does.
#pragma once

#include "launcher/run/request_plan.hpp"

namespace muster::run {

/// Whether a shell started this command with &, so that others may be launching beside it.
bool is_in_background();

/// For --dry-run.
void show_map(const command_line::LaunchRequest& request, std::span<const rank_mapper::MapHost> hosts);

/// `request` must outlive them. `adjust` gets the plan last.
leader::Settings attached_settings(const command_line::LaunchRequest& request,
                                   std::function<void(leader::Plan&)> adjust = nullptr);

/// Runs on the hosts that the request names, or on this one, with no scheduler.
int run_unreserved(os::EventLoop& loop, const command_line::LaunchRequest& request);

}  // namespace muster::run
