// Why a job waits, from the planner's own decisions.
#pragma once

#include "launcher/scheduler/core/core.hpp"
#include "launcher/wire/control.pb.h"

namespace muster::scheduler {

/// A few words about an idle job, for the queue. They are the same for all jobs that share a shape.
std::string short_reason(Core& core, const Job& job, Time now);

/// One line about an idle job.
std::string waiting_reason(Core& core, const Job& job, Time now);

/// The whole account of an idle job.
wire::Explanation explain_idle(Core& core, const Job& job, Time now);

/// Changes to an idle job or to the pool, each of which has been tried and would start it now.
std::vector<std::string> remedies(Core& core, const Job& job, Time now);

}  // namespace muster::scheduler
