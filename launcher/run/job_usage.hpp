// A job's side of accounting: the limits that its agents keep, and what its owner is told afterwards.
#pragma once

#include <memory>
#include <span>

#include "launcher/classad/ad.hpp"
#include "launcher/command_line/launch_request.hpp"
#include "launcher/leader/plan.hpp"
#include "launcher/submit/user_log.hpp"

namespace muster::run {

/// Adds what comes with a pool's grant: each host's memory, and the admin's thread variables. `procs` are a submitted
/// job's ads.
void apply_grant(const wire::Grant& grant, std::span<const classad::Ad> procs, leader::Plan& plan);

/// Tells the owner of a job that was held for its memory how to go on.
void add_memory_remedy(const wire::Grant& grant, wire::Result& result);

/// For `run --report`, and null without it. `reserved` is known by the time that the job has ended.
std::function<std::string(const wire::Usage&)> usage_describer(const command_line::LaunchRequest& request,
                                                               std::shared_ptr<const bool> reserved);

/// For the user log's last event.
submit::user_log::Resources logged_resources(const classad::Ad& job, const wire::Grant& grant,
                                             const wire::Usage& usage);

}  // namespace muster::run
