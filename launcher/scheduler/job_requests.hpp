// The requests about jobs and hosts that are answered in one go. What is refused is thrown.
#pragma once

#include "launcher/scheduler/callers.hpp"
#include "launcher/scheduler/service.hpp"

namespace muster::scheduler {

wire::Reply act_on_jobs(Service& service, const Caller& caller, const wire::JobAction& action);
wire::Reply act_on_hosts(Service& service, const wire::HostAction& action);
wire::Reply explain(Service& service, const Caller& caller, const wire::Selection& selection);

/// Whether any of the jobs is still to end or be held.
bool any_active(const Core& core, const wire::Selection& selection);

/// What `muster wait` reports of jobs that are not active.
wire::Reply outcome(Service& service, const Caller& caller, const wire::Selection& selection);

}  // namespace muster::scheduler
